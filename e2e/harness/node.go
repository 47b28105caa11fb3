package harness

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Node is `holdfast serve`, named node-1 and at site a, and a user who holds its admin token.
type Node struct {
	*Process
	T       testing.TB
	DataDir string
	// Prefix goes before every command, such as nsenter to run in a namespace. HTTP must then dial there too.
	Prefix []string
	HTTP   *http.Client
	// Flags are added to `serve`, and may give another name, site or address.
	Flags []string
	// Program, if set, serves in the place of the one that Main built.
	Program string

	URL, Token, SignInLink string
}

// NewNode returns a node that is not started yet.
func NewNode(t testing.TB, flags ...string) *Node {
	return &Node{T: t, DataDir: filepath.Join(t.TempDir(), "data"), HTTP: &http.Client{}, Flags: flags}
}

// StartNode starts a node on a new data folder.
func StartNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := NewNode(t, flags...)
	n.Start()
	return n
}

// Serve returns the command that Start runs.
func (n *Node) Serve() *exec.Cmd {
	words := []string{
		cmp.Or(n.Program, binary), "serve", "-o", "json", "--data-dir", n.DataDir, "--listen", "127.0.0.1:0", "--node",
		"node-1", "--site", "a",
	}
	return commandOf(n.T, slices.Concat(n.Prefix, words, n.Flags))
}

// Start starts the node on a free port, or starts it again after Kill or Stop.
func (n *Node) Start() {
	n.T.Helper()
	n.Process = Background(n.T, n.Serve())
	n.AwaitOutput("}\n")
	var started struct{ URL, AdminTokenFile, SignInLink string }
	require.NoError(n.T, json.Unmarshal([]byte(n.Stdout()), &started))
	token, err := os.ReadFile(started.AdminTokenFile)
	require.NoError(n.T, err)
	n.URL = started.URL
	n.Token = strings.TrimSpace(string(token))
	n.SignInLink = started.SignInLink
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a command to its end.
func Run(t testing.TB, cmd *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	require.NotNil(t, cmd.ProcessState, "%v", err)
	return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// Try runs a command against the node, with some text as its standard input.
func (n *Node) Try(stdin string, args ...string) Result {
	n.T.Helper()
	cmd := Command(n.T, n.Prefix, args...)
	cmd.Env = append(cmd.Env, "HOLDFAST_URL="+n.URL, "HOLDFAST_TOKEN="+n.Token)
	cmd.Stdin = strings.NewReader(stdin)
	return Run(n.T, cmd)
}

// Run runs a command that must succeed, and returns its output.
func (n *Node) Run(args ...string) string {
	n.T.Helper()
	return n.must(n.Try("", args...))
}

// Apply applies documents, which must succeed, and returns the output.
func (n *Node) Apply(documents string, flags ...string) string {
	n.T.Helper()
	return n.must(n.Try(documents, append([]string{"apply", "-f", "-"}, flags...)...))
}

// JSON runs a command that must succeed with -o json, and decodes its output.
func (n *Node) JSON(into any, args ...string) {
	n.T.Helper()
	require.NoError(n.T, json.Unmarshal([]byte(n.Run(append(args, "-o", "json")...)), into))
}

func (n *Node) must(result Result) string {
	n.T.Helper()
	require.Zero(n.T, result.Code, "%s%s", result.Stdout, result.Stderr)
	return result.Stdout
}

// Request sends a request with the node's Token, and returns the status and body of the answer.
func (n *Node) Request(method, path, body string) (int, string) {
	n.T.Helper()
	request, err := http.NewRequestWithContext(n.T.Context(), method, n.URL+path, strings.NewReader(body))
	require.NoError(n.T, err)
	request.Header.Set("Content-Type", "application/json")
	if n.Token != "" {
		request.Header.Set("Authorization", "Bearer "+n.Token)
	}
	response, err := n.HTTP.Do(request)
	require.NoError(n.T, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(n.T, err)
	return response.StatusCode, string(answer)
}

// TryGraphQL sends an operation, and returns the whole answer as JSON.
func (n *Node) TryGraphQL(query string, variables map[string]any) string {
	n.T.Helper()
	body, err := json.Marshal(map[string]any{"query": query, "variables": variables})
	require.NoError(n.T, err)
	_, answer := n.Request(http.MethodPost, "/graphql", string(body))
	return answer
}

// GraphQL sends an operation that must succeed, and returns its data as JSON.
func (n *Node) GraphQL(query string, variables map[string]any) string {
	n.T.Helper()
	var answer struct{ Data, Errors, Error json.RawMessage }
	require.NoError(n.T, json.Unmarshal([]byte(n.TryGraphQL(query, variables)), &answer))
	require.Empty(n.T, string(answer.Errors)+string(answer.Error))
	return string(answer.Data)
}

// Acknowledges applies documents, and reports whether the node said that it has stored them.
// Unlike Request, it takes a dead node calmly.
func (n *Node) Acknowledges(documents string) bool {
	request, err := http.NewRequest(http.MethodPost, n.URL+"/api/v1/apply", strings.NewReader(documents))
	if err != nil {
		n.T.Error(err)
		return false
	}
	request.Header.Set("Authorization", "Bearer "+n.Token)
	response, err := n.HTTP.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// Metric reads one series, such as holdfast_hosts{phase="ready"}, which must be there.
func (n *Node) Metric(series string) (value float64) {
	n.T.Helper()
	_, metrics := n.Request(http.MethodGet, "/metrics", "")
	_, rest, _ := strings.Cut(metrics, "\n"+series+" ")
	_, err := fmt.Sscan(rest, &value)
	require.NoError(n.T, err, "there is no %s", series)
	return value
}

// Subnet returns a document for the Subnet net-N.
func Subnet(n int) string {
	return fmt.Sprintf("apiVersion: ipam.mirantis.com/v1alpha1\nkind: Subnet\nmetadata: {name: net-%d}\n"+
		"spec: {cidr: 10.%d.%d.0/24}\n", n, n/256, n%256)
}
