package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

const signingSecret = "hidden-signing-secret"

// receiver takes webhooks, and checks the signature of each.
type receiver struct {
	*httptest.Server
	down     atomic.Bool
	mu       sync.Mutex
	messages []string
}

func startReceiver(t *testing.T) *receiver {
	r := &receiver{}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		assert.NoError(t, err)
		mac := hmac.New(sha256.New, []byte(signingSecret))
		fmt.Fprintf(mac, "%s.%s.%s", request.Header.Get("Webhook-Id"), request.Header.Get("Webhook-Timestamp"), body)
		assert.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), request.Header.Get("Webhook-Signature"))
		if r.down.Load() {
			http.Error(w, request.URL.Path, http.StatusBadGateway)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.messages = append(r.messages, string(body))
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) document(name, more string) string {
	return fmt.Sprintf("{apiVersion: holdfast/v1, kind: Webhook, metadata: {name: %s}, spec: {url: %q, secret: %s, %s}}\n",
		name, r.URL+"/hidden-path", signingSecret, more)
}

func (r *receiver) all() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.messages, "\n")
}

func (r *receiver) await(t *testing.T, text string) {
	harness.Eventually(t, "a webhook says "+text, func() bool { return strings.Contains(r.all(), text) })
}

func TestWebhooksAnnounceRequestsAndAlertsAndOutliveFailures(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	node.AddUser("second", "operator")
	pager := startReceiver(t)
	chat := startReceiver(t)
	node.Apply(pager.document("pager", "events: [approvals]") + "---\n" + chat.document("chat",
		"format: slack") + "---\n" + harness.Policy("controlPlane: 2"))
	assert.Equal(t, 2, strings.Count(node.Apply(node.Run("get", "webhooks", "-o", "yaml")), "unchanged"))

	pager.down.Store(true)
	node.Fails(7, "answered 502", "webhook", "test", "pager")
	node.Apply(controlPlane(t, "info"), "--reason", "<!channel> & co")
	id := node.Pending().ID
	chat.await(t, "Alert: Webhook pager: Deliveries fail")
	var slack struct{ Text string }
	require.NoError(t, json.NewDecoder(strings.NewReader(chat.all())).Decode(&slack))
	assert.Contains(t, slack.Text, "&lt;!channel&gt; &amp; co "+node.URL+"/approvals/"+id)
	assert.Contains(t, node.Run("get", "webhooks"), "502")

	node.Kill()
	pager.down.Store(false)
	node.Start()
	pager.await(t, id)
	var message struct{ Events []map[string]string }
	require.NoError(t, json.Unmarshal([]byte(pager.all()), &message))
	require.Len(t, message.Events, 1)
	assert.Equal(t, "approval.requested admin Approval "+id,
		message.Events[0]["type"]+" "+message.Events[0]["actor"]+" "+message.Events[0]["object"])
	harness.Eventually(t, "the failure is forgotten", func() bool {
		return !strings.Contains(node.Run("get", "webhooks"), "502")
	})
}
