package api

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/harness"
)

type page struct {
	RoutingKey string `json:"routing_key"`
	Action     string `json:"event_action"`
	Key        string `json:"dedup_key"`
	Payload    struct{ Summary, Source, Severity string }
}

// incidents does with a receiver's messages what PagerDuty would. It returns the summaries of the open incidents, and
// of the resolved ones.
func (r *receiver) incidents(t *testing.T) (open, resolved string) {
	summaries := map[string]string{}
	for line := range strings.Lines(r.all()) {
		var p page
		require.NoError(t, json.Unmarshal([]byte(line), &p))
		assert.Equal(t, "hidden-routing-key", p.RoutingKey)
		assert.True(t, p.Key != "" && len(p.Key) <= 255, p.Key)
		if p.Action == "resolve" {
			resolved += summaries[p.Key]
			delete(summaries, p.Key)
			continue
		}
		assert.Equal(t, "trigger", p.Action)
		assert.Contains(t, []string{"critical", "error", "warning", "info"}, p.Payload.Severity)
		assert.True(t, p.Payload.Source != "" && p.Payload.Summary != "" && len(p.Payload.Summary) <= 1024, line)
		summaries[p.Key] = p.Payload.Severity + " " + p.Payload.Summary + "\n"
	}
	for _, summary := range summaries {
		open += summary
	}
	return open, resolved
}

func TestPagerDutyIsToldWhenTroubleBeginsAndWhenItIsOver(t *testing.T) {
	t.Parallel()
	node, sites := startWithPlan(t)
	pager := startReceiver(t)
	node.Try(pager.document("pager", "format: pagerduty"), "apply", "-f", "-").Expect(t, 2, "routingKey: is missing")
	node.Apply(pager.document("pager", "format: pagerduty, routingKey: hidden-routing-key"))
	assert.NotContains(t, node.Run("get", "webhooks", "-o", "yaml"), "hidden")
	node.Run("webhook", "test", "pager")
	open, resolved := pager.incidents(t)
	assert.Equal(t, []string{"", "info Webhook pager: This is a test.\n"}, []string{open, resolved})

	sites.Change("a", func(site *harness.Site) { site.Stuck = true })
	node.Fails(7, "BLOCKED", "plan", "failover", "db", "--site", "b")
	pager.await(t, "is blocked")
	node.Kill()
	node.Start()
	open, _ = pager.incidents(t)
	assert.Contains(t, open, "critical AvailabilityPlan db: The failover to site b is blocked")

	sites.Change("a", func(site *harness.Site) { site.Stuck = false })
	harness.Eventually(t, "the incident is resolved", func() bool {
		open, resolved = pager.incidents(t)
		return open == ""
	})
	assert.Contains(t, resolved, "is blocked")
	assert.NotContains(t, pager.all(), "is done", "good news pages nobody")
}

func TestABurstOfAlertsArrivesWholeInMessagesThatAChatTakes(t *testing.T) {
	t.Parallel()
	node, _ := startWithPlan(t)
	slack, teams := startReceiver(t), startReceiver(t)
	slack.down.Store(true)
	teams.down.Store(true)
	node.Apply(slack.document("slack", "format: slack") + "---\n" + teams.document("teams", "format: teams"))
	const alerts = 26
	for i := range alerts {
		reason := "[alert](" + strings.Repeat("x", 1800+i) + ")"
		status, answer := node.Request(http.MethodPost, "/api/v1/plans/db/pause", `{"seconds": 600, "reason": "`+reason+`"}`)
		require.Equal(t, http.StatusOK, status, answer)
	}
	slack.down.Store(false)
	teams.down.Store(false)
	for chat, most := range map[*receiver]int{slack: 40_000, teams: 28_000} {
		harness.Eventually(t, "all have arrived", func() bool { return strings.Count(chat.all(), "[alert](") >= alerts })
		assert.Equal(t, alerts, strings.Count(chat.all(), "x)"))
		for message := range strings.Lines(chat.all()) {
			assert.Less(t, len(message), most)
		}
	}
	var message struct {
		Type        string
		Attachments []struct {
			ContentType string
			Content     struct {
				Type string
				Body []struct{ Inlines []struct{ Type, Text string } }
			}
		}
	}
	require.NoError(t, json.NewDecoder(strings.NewReader(teams.all())).Decode(&message))
	card := message.Attachments[0]
	assert.Equal(t, []string{"message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard", "TextRun"},
		[]string{message.Type, card.ContentType, card.Content.Type, card.Content.Body[0].Inlines[0].Type})
}
