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

// format is one form of message.
type format struct {
	// compose is nil for PagerDuty's, which has a message for each event.
	compose func([]event) any
	// mostBytes is how long a body may be, or 0 for any length. Pause is the least time between two messages.
	mostBytes int
	pause     time.Duration
}

// A moment's rest also lets the rest of a burst gather into one message.
var formats = map[string]format{
	formatJSON: {compose: func(events []event) any { return map[string]any{"events": events} }, pause: time.Second / 4},
	// Slack cuts a text at 40,000 characters and still answers 200. It takes one message a second.
	formatSlack: {compose: slackMessage, mostBytes: 39_000, pause: time.Second},
	// Teams takes 28 KB, and four messages a second.
	formatTeams:     {compose: teamsMessage, mostBytes: 27_000, pause: time.Second / 2},
	formatPagerDuty: {pause: time.Second / 2},
}

// message is one request to a receiver.
type message struct {
	// records are those that it delivers. The body is nil if there is nothing to say of them.
	records []*audit.Record
	body    []byte
	// opens is set if it triggers an incident that will be resolved.
	opens *incident
}

// firstMessage tells of as many of the records as one message has room for, from the first on.
func (s *Service) firstMessage(hook *row, records []*audit.Record) (message, error) {
	f := formats[hook.Spec.Format]
	if f.compose == nil {
		return s.firstPage(hook, records)
	}
	events := make([]event, len(records))
	for i, record := range records {
		events[i] = s.eventOf(record)
	}
	for count := len(events); ; count /= 2 {
		body, err := json.Marshal(f.compose(events[:count]))
		if err != nil || f.mostBytes == 0 || len(body) <= f.mostBytes || count == 1 {
			return message{records: records[:count], body: body}, err
		}
	}
}

// longestLine lets one event fit into any chat's message, however its characters are escaped.
const longestLine = 2000

// shorten cuts a text to a number of bytes, and marks the cut.
func shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}

// sentence is the event on one line.
func (e event) sentence() string {
	text := strings.TrimSpace("Alert: "+e.Object) + ": " + e.Text
	if e.Type != "alert" {
		text = e.Actor + " asks for approval: " + e.Text
	}
	return shorten(strings.Join(strings.Fields(text), " "), longestLine)
}

type line struct{ text, url string }

// linesOf gives every alert a line, and the first few requests.
func linesOf(events []event) (lines []line) {
	const mostRequests = 5
	requests := 0
	for _, e := range events {
		if e.Type != "alert" {
			requests++
		}
		if e.Type == "alert" || requests <= mostRequests {
			lines = append(lines, line{e.sentence(), e.URL})
		}
	}
	if requests > mostRequests {
		lines = append(lines, line{text: fmt.Sprintf("And %d more requests.", requests-mostRequests)})
	}
	return lines
}

// slackEscaper keeps users' text from becoming a link or a mention.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b")

func slackMessage(events []event) any {
	var lines []string
	for _, l := range linesOf(events) {
		lines = append(lines, strings.TrimSpace(slackEscaper.Replace(l.text)+" "+l.url))
	}
	return map[string]any{"text": strings.Join(lines, "\n"), "mrkdwn": false, "unfurl_links": false}
}

// teamsMessage is an Adaptive Card, as a workflow takes it. Users' text is in text runs, which have no Markdown.
func teamsMessage(events []event) any {
	type object = map[string]any
	var blocks []object
	for _, l := range linesOf(events) {
		runs := []object{{"type": "TextRun", "text": l.text + " "}}
		if l.url != "" {
			runs = append(runs,
				object{"type": "TextRun", "text": "Open", "selectAction": object{"type": "Action.OpenUrl", "url": l.url}})
		}
		blocks = append(blocks, object{"type": "RichTextBlock", "inlines": runs})
	}
	card := object{
		"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2",
		"body": blocks,
	}
	attachment := object{"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": nil, "content": card}
	return object{"type": "message", "attachments": []object{attachment}}
}
