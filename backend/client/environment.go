package client

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/trust"
)

// DefaultAddress is where a node listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7470"

// Target is a cluster, and how to get in. It is also what `holdfast login` saves.
type Target struct {
	// URL may list several, with commas between.
	URL   string `json:"url"`
	Token string `json:"token"`
	// CAFile holds the certificates to trust, in the place of the system's.
	CAFile string `json:"caFile,omitempty"`
}

// FromEnvironment returns the client for the default target.
func FromEnvironment() (*Client, error) { return Target{}.Complete().Client() }

// Complete fills a target in from the environment, else from the last login, else from the node on this machine.
// A token that was saved goes only to where it came from.
func (t Target) Complete() Target {
	dir := datadir.Default()
	saved := SavedLogin()
	local := contentOf(dir.URLFile())
	t.URL = cmp.Or(t.URL, os.Getenv("HOLDFAST_URL"))
	if os.Getenv("HOLDFAST_DATA_DIR") == "" {
		t.URL = cmp.Or(t.URL, saved.URL)
	}
	t.URL = cmp.Or(t.URL, local, "http://"+DefaultAddress)
	t.Token = cmp.Or(t.Token, strings.TrimSpace(os.Getenv("HOLDFAST_TOKEN")))
	t.CAFile = cmp.Or(t.CAFile, os.Getenv("HOLDFAST_CA"))
	if t.within(saved) {
		t.Token = cmp.Or(t.Token, saved.Token)
		t.CAFile = cmp.Or(t.CAFile, saved.CAFile)
	}
	if t.Token == "" && t.within(Target{URL: local}) {
		t.Token = contentOf(dir.AdminTokenFile())
	}
	return t
}

func (t Target) urls() (urls []string) {
	for text := range strings.SplitSeq(t.URL, ",") {
		urls = append(urls, strings.TrimRight(strings.TrimSpace(text), "/"))
	}
	return urls
}

func (t Target) within(other Target) bool {
	return !slices.ContainsFunc(t.urls(), func(one string) bool { return !slices.Contains(other.urls(), one) })
}

// Client returns a client for the target.
func (t Target) Client() (*Client, error) {
	for _, text := range t.urls() {
		if !isNodeURL(text) {
			return nil, fault.New(fault.InvalidArgument,
				"HOLDFAST_URL must hold URLs such as http://%s, with commas between", DefaultAddress)
		}
	}
	settings, err := t.trusted()
	if err != nil {
		return nil, fault.New(fault.InvalidArgument, "the CA file %s: %v", t.CAFile, err)
	}
	return &Client{urls: t.urls(), token: t.Token, http: trust.Client(settings, 0)}, nil
}

func (t Target) trusted() (*tls.Config, error) {
	if dir := datadir.Default(); t.within(Target{URL: contentOf(dir.URLFile())}) {
		return pinned(dir.CertificateFile()), nil
	}
	if t.CAFile == "" {
		return trust.TLS("")
	}
	authorities, err := os.ReadFile(t.CAFile)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return trust.TLS(string(authorities) + "\n")
}

// pinned trusts the one certificate that the node on this machine says it serves, which seldom names loopback.
func pinned(file string) *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, VerifyConnection: func(state tls.ConnectionState) error {
		block, _ := pem.Decode([]byte(contentOf(file)))
		if block == nil || !bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
			return errors.New("its certificate is not the one in " + file)
		}
		return nil
	}}
}

// LoginFile is where `holdfast login` saves its target.
func LoginFile() string {
	dir, _ := os.UserConfigDir() // a service has no home, and uses /etc
	return filepath.Join(cmp.Or(dir, "/etc"), "holdfast", "login.json")
}

// SavedLogin returns what the last login saved, if anything.
func SavedLogin() (saved Target) {
	_ = json.Unmarshal([]byte(contentOf(LoginFile())), &saved) // a missing or damaged file is no login
	return saved
}

// Save makes the target this user's default.
func (t Target) Save() (err error) {
	if t.CAFile != "" {
		t.CAFile, err = filepath.Abs(t.CAFile)
	}
	content, errJSON := json.Marshal(t)
	if err := errors.Join(err, errJSON, os.MkdirAll(filepath.Dir(LoginFile()), 0o700)); err != nil {
		return err
	}
	return secret.WriteFile(LoginFile(), content)
}

// contentOf returns "" for a file that is missing or not ours to read.
func contentOf(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(content))
}

func isNodeURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil {
		return false
	}
	return parsed.Scheme == "http" || parsed.Scheme == "https"
}
