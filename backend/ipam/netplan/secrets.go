package netplan

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"holdfast/backend/base/secret"
	"holdfast/backend/ipam/netplan/syntax"
	"holdfast/backend/ipam/netplan/topology"
)

// Secret is one value of a stored secret.
type Secret struct {
	// ID names the secret and this value of it, and may be shown.
	ID    string
	Value secret.Value
	// Salt goes into the file as a comment. Every viewer sees a file's hash and the rest of its text, and could
	// otherwise test guesses of the value against that.
	Salt string
}

// Placeholder is what stands for the value in a file that is stored or shown.
func (s Secret) Placeholder() string { return "secret(" + s.ID + ")" }

var (
	anyPlaceholder    = regexp.MustCompile(syntax.StoredSecret)
	quotedPlaceholder = regexp.MustCompile(`"` + syntax.StoredSecret + `"`)
)

// HasPlaceholder reports whether a file has a placeholder for a stored secret.
func HasPlaceholder(content string) bool { return quotedPlaceholder.MatchString(content) }

// Reveal puts the values of stored secrets into a rendered file.
func Reveal(content string, find func(id string) (Secret, error)) (revealed string, err error) {
	var salts strings.Builder
	revealed = quotedPlaceholder.ReplaceAllStringFunc(content, func(placeholder string) string {
		stored, errFind := find(strings.TrimSuffix(strings.TrimPrefix(placeholder, `"secret(`), `)"`))
		err = cmp.Or(err, errFind)
		salts.WriteString("# " + stored.Salt + "\n")
		return strconv.Quote(stored.Value.Reveal())
	})
	return revealed + salts.String(), err
}

// reveal returns a rendered file as its host gets it. It fails if a secret would show anywhere else.
func (a answers) reveal(content string, host topology.Host) (string, error) {
	inPlace := 0
	for _, s := range secretSpans(content) {
		text := content[s.start:s.end]
		switch {
		case isMask(text):
			return "", fmt.Errorf("the %s is %s, which only stands for a secret; write the secret itself", s.key, secret.Mask)
		case slices.Contains(a.texts, strings.Trim(text, `"`)) && !slices.Contains(tunnelKeys, s.key):
			return "", fmt.Errorf("the %s comes from a label or a value, which every viewer can read; "+
				"use the function secret", s.key)
		case quotedPlaceholder.FindString(text) == text:
			inPlace++
		}
	}
	if len(anyPlaceholder.FindAllString(content, -1)) != inPlace {
		return "", errors.New("a stored secret must be the whole value of a password or a key; move the call of secret")
	}
	if inPlace == 0 {
		return content, nil
	}
	revealed, err := Reveal(content, func(id string) (Secret, error) {
		stored, given := a.secrets[Secret{ID: id}.Placeholder()]
		if !given {
			return stored, errors.New("the text spells out secret(…); call the function secret in its place")
		}
		return stored, nil
	})
	if err != nil {
		return "", err
	}
	return revealed, checkAgain(revealed, host)
}

// tunnelKeys are hidden like secrets, and are often only numbers that tell tunnels apart.
var tunnelKeys = []string{"input", "output"}

// checkAgain finds a secret that does not suit its place. No check repeats the value of one.
func checkAgain(revealed string, host topology.Host) error {
	var r syntax.Report
	root := syntax.Read([]byte(revealed), &r)
	if !r.Failed() {
		host.Claim = func(netip.Addr) error { return nil } // the first check has claimed them
		n := topology.New(root, &r)
		n.SortSections(root)
		n.Check(host, &r)
	}
	if r.Failed() {
		return r.Errors
	}
	return nil
}
