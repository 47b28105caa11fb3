package webhook

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

// event is a record as receivers get it. It has no diff: a chat room has more readers than the console.
type event struct {
	ID     string       `json:"id"`
	Type   string       `json:"type"`
	Time   time.Time    `json:"time"`
	Actor  string       `json:"actor"`
	Action string       `json:"action"`
	Object string       `json:"object,omitempty"`
	Text   string       `json:"text"`
	URL    string       `json:"url"`
	Reason *wire.Reason `json:"reason,omitempty"`
}

func (s *Service) eventOf(r *audit.Record) event {
	e := event{ID: r.ID, Type: "alert", Time: r.Time, Actor: r.Actor, Action: r.Action, Object: r.Object, Text: r.Detail}
	e.Reason = r.Reason
	e.URL = s.publicURL + "/activity?" + url.Values{"object": {r.Object}}.Encode()
	if r.Topic == audit.Approvals {
		e.Type = "approval.requested"
		e.URL = s.publicURL + "/approvals/" + strings.TrimPrefix(r.Object, "Approval ")
	}
	return e
}

func (s *Service) message(format string, records []*audit.Record) ([]byte, error) {
	events := make([]event, len(records))
	for i, record := range records {
		events[i] = s.eventOf(record)
	}
	if format == formatSlack {
		return json.Marshal(map[string]any{"text": slackText(events), "mrkdwn": false, "unfurl_links": false})
	}
	return json.Marshal(map[string]any{"events": events})
}

// slackEscaper keeps users' text from becoming a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

// slackText gives every alert a line, and the first few requests.
func slackText(events []event) string {
	const mostRequests = 5
	var lines []string
	requests := 0
	for _, e := range events {
		text := strings.TrimSpace("Alert: "+e.Object) + ": " + e.Text
		if e.Type != "alert" {
			requests++
			if requests > mostRequests {
				continue
			}
			text = e.Actor + " asks for approval: " + e.Text
		}
		lines = append(lines, slackEscaper.Replace(strings.Join(strings.Fields(text), " "))+" "+e.URL)
	}
	if requests > mostRequests {
		lines = append(lines, fmt.Sprintf("And %d more requests.", requests-mostRequests))
	}
	return strings.Join(lines, "\n")
}
