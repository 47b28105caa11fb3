package iofog

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"github.com/vmihailenco/msgpack/v5"
)

// SessionKind is what a user of the Controller asks an agent for. It is a word of the routes.
type SessionKind string

// The kinds.
const (
	Logs SessionKind = "logs"
	Exec SessionKind = "exec"
)

// Session is a user who waits for a log or a shell. It names a microservice, or else the fog itself.
type Session struct {
	Kind         SessionKind `json:"-"`
	ID           string      `json:"sessionId"`
	Microservice string      `json:"microserviceUuid"`
	Fog          string      `json:"iofogUuid"`
}

// Sessions lists the open sessions of a kind.
func (a Agent) Sessions(ctx context.Context, kind SessionKind) ([]Session, error) {
	var answer struct{ LogSessions, ExecSessions []Session }
	err := a.client.call(ctx, http.MethodGet, "/agent/"+string(kind)+"/sessions", nil, &answer)
	sessions := append(answer.LogSessions, answer.ExecSessions...)
	for i := range sessions {
		sessions[i].Kind = kind
	}
	return sessions, err
}

// MessageType says what a session's message carries.
type MessageType uint8

// The types, in the order of the Controller's numbers.
const (
	Stdin MessageType = iota
	Stdout
	Stderr
	Control
	Close
	Activation
	LogLine
	LogStart
	LogStop
	LogError
)

// Message is what a binary frame, in MessagePack, carries.
type Message struct {
	Type MessageType `msgpack:"type"`
	Data []byte      `msgpack:"data"`
}

// Tail is what a LogStart asks for.
type Tail struct {
	Lines        int
	Follow       bool
	Since, Until string
}

// Tail reads a LogStart.
func (m Message) Tail() (Tail, error) {
	start := struct{ TailConfig Tail }{Tail{Lines: 100, Follow: true}}
	err := json.Unmarshal(m.Data, &start)
	return start.TailConfig, err
}

// Size reads a Control that gives the terminal's size, and reports whether it is one.
func (m Message) Size() (columns, rows uint, ok bool) {
	var control struct {
		Type       string
		Cols, Rows uint
	}
	err := json.Unmarshal(m.Data, &control)
	return control.Cols, control.Rows, err == nil && control.Type == "resize"
}

// Socket is the agent's end of a session.
type Socket struct {
	conn    *websocket.Conn
	session Session
}

// Join connects to a session.
func (a Agent) Join(ctx context.Context, session Session) (*Socket, error) {
	subject := "microservice/" + url.PathEscape(session.Microservice)
	if session.Microservice == "" {
		subject = "iofog/" + url.PathEscape(session.Fog)
	}
	header, err := a.client.header()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	address := fmt.Sprintf("%s/agent/%s/%s/%s", a.client.url, session.Kind, subject, url.PathEscape(session.ID))
	options := &websocket.DialOptions{HTTPClient: a.client.http, HTTPHeader: header}
	conn, _, err := websocket.Dial(ctx, address, options) //nolint:bodyclose // the library closes it
	if err != nil {
		return nil, a.client.noAnswer(err)
	}
	conn.SetReadLimit(1 << 20)
	return &Socket{conn, session}, nil
}

// Receive waits for a message. Pings are answered only while it is being called.
func (s *Socket) Receive(ctx context.Context) (m Message, _ error) {
	_, frame, err := s.conn.Read(ctx)
	if err != nil {
		return m, err
	}
	err = msgpack.Unmarshal(frame, &m)
	return m, err
}

// Send sends a message. It may be called beside Receive.
func (s *Socket) Send(ctx context.Context, kind MessageType, data []byte) error {
	m := map[string]any{
		"type": kind, "data": append([]byte{}, data...), "timestamp": time.Now().UnixMilli(),
		"sessionId": s.session.ID, "microserviceUuid": s.session.Microservice, "iofogUuid": s.session.Fog,
	}
	if s.session.Kind == Exec {
		m["execId"] = s.session.ID
	}
	frame, err := msgpack.Marshal(m)
	if err != nil {
		return err
	}
	return s.conn.Write(ctx, websocket.MessageBinary, frame)
}

// Close ends the session.
func (s *Socket) Close() { _ = s.conn.Close(websocket.StatusNormalClosure, "") }
