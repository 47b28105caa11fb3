package main

import (
	"net/http"

	"github.com/coder/websocket"
	"github.com/vmihailenco/msgpack/v5"
)

// The numbers of the messages that a user's end sends.
const (
	stdin    = 0
	logStart = 7
)

// session is a user who asks for a log's end, or types one line, and then listens.
func (a *api) session(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	agent := a.agentOf(r)
	a.mu.Unlock()
	if agent == nil {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	conn, err := websocket.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	first := object{"type": logStart, "data": []byte(`{"tailConfig": {"lines": 10, "follow": true}}`)}
	if r.PathValue("kind") == "exec" {
		first = object{"type": stdin, "data": []byte("hello\n")}
	}
	frame, _ := msgpack.Marshal(first)
	for err = conn.Write(r.Context(), websocket.MessageBinary, frame); err == nil; {
		var message struct {
			Data    []byte `msgpack:"data"`
			Session string `msgpack:"sessionId"`
		}
		if _, frame, err = conn.Read(r.Context()); err == nil && msgpack.Unmarshal(frame, &message) == nil {
			a.mu.Lock()
			a.db.Heard[message.Session] += string(message.Data)
			a.mu.Unlock()
		}
	}
}
