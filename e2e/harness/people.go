package harness

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Password is that of every account that AddUser makes.
const Password = "hidden long password"

// As returns the node as whoever holds a token sees it.
func (n *Node) As(token string) *Node {
	other := *n
	other.Token = strings.TrimSpace(token)
	return &other
}

// AddUser makes a local account, and returns the node as that person sees it once signed in.
func (n *Node) AddUser(name, role string) *Node {
	n.T.Helper()
	n.Feed(Password+"\n", "user", "add", name, "--role", role, "--password-stdin")
	return n.SignIn(name, Password)
}

// SignIn returns the node as a local account sees it.
func (n *Node) SignIn(name, password string) *Node {
	n.T.Helper()
	return n.As(n.Feed(password, "login", "--username", name, "--password-stdin", "--print-token"))
}

// Feed is Run with some text as standard input.
func (n *Node) Feed(stdin string, args ...string) string {
	n.T.Helper()
	return n.must(n.Try(stdin, args...))
}

// Fails runs a command that must end with an exit code, and with some text in its error.
func (n *Node) Fails(code int, text string, args ...string) {
	n.T.Helper()
	n.Try("", args...).Expect(n.T, code, text)
}

// Expect checks a command's exit code, and that its error holds some text.
func (r Result) Expect(t testing.TB, code int, text string) {
	t.Helper()
	assert.Equal(t, code, r.Code, "%s%s", r.Stdout, r.Stderr)
	assert.Contains(t, r.Stderr, text)
}

// Policy returns a Policy document with some keys under approvals.
func Policy(approvals string) string {
	return "{apiVersion: holdfast/v1, kind: Policy, metadata: {name: default}, spec: {approvals: {" + approvals + "}}}\n"
}

// Request is an approval request, as far as tests look.
type Request struct {
	ID, Kind, State, Summary, Diff, Reason string
	Required                               int
}

// Pending returns the one request that is pending.
func (n *Node) Pending() Request {
	n.T.Helper()
	var all struct{ Items []Request }
	n.JSON(&all, "get", "approvals")
	pending := slices.DeleteFunc(all.Items, func(r Request) bool { return r.State != "pending" })
	require.Len(n.T, pending, 1)
	return pending[0]
}

// StateOf returns a request's state.
func (n *Node) StateOf(id string) string {
	n.T.Helper()
	var request Request
	n.JSON(&request, "get", "approval", id)
	return request.State
}
