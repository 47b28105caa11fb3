package client

import (
	"cmp"
	"net/url"
	"os"
	"strings"

	"holdfast/backend/datadir"
	"holdfast/backend/fault"
)

// DefaultAddress is where a node listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7470"

// FromEnvironment returns the client for HOLDFAST_URL, which may list several URLs with commas
// between, and HOLDFAST_TOKEN. Without them it is for the node in the default data folder.
func FromEnvironment() (*Client, error) {
	dir := datadir.Default()
	localURL := contentOf(dir.URLFile())
	var urls []string
	for text := range strings.SplitSeq(cmp.Or(os.Getenv("HOLDFAST_URL"), localURL, "http://"+DefaultAddress), ",") {
		parsed, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
		if err != nil || parsed.Host == "" || parsed.User != nil || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return nil, fault.New(fault.InvalidArgument, "HOLDFAST_URL must hold URLs such as http://%s, with commas between", DefaultAddress)
		}
		urls = append(urls, parsed.String())
	}
	token := strings.TrimSpace(os.Getenv("HOLDFAST_TOKEN"))
	// The local admin token goes to the local node alone.
	if token == "" && len(urls) == 1 && urls[0] == localURL {
		token = contentOf(dir.AdminTokenFile())
	}
	return New(token, urls...), nil
}

// contentOf returns "" for a file that is missing or not ours to read.
func contentOf(path string) string {
	content, _ := os.ReadFile(path)
	return strings.TrimSpace(string(content))
}
