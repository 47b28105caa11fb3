package client

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"holdfast/backend/wire"
)

// Terminal is the user's end of a program in the Controller's container.
type Terminal struct {
	Input  io.Reader
	Output io.Writer
	// Columns and Rows are 0 if it has no size.
	Columns, Rows uint
}

// Exec runs a program in a microservice's container, and returns its exit code.
func (c *Client) Exec(ctx context.Context, id string, command []string, terminal Terminal) (int, error) {
	session, err := callEdgelet[wire.ExecSession](ctx, c, http.MethodPost, edgeletPath(nil, "ms", id, "exec", "sessions"),
		map[string]any{"command": command})
	if err != nil {
		return 0, err
	}
	address := c.urls[c.preferred.Load()] + edgeletPath(nil, "ms", id, "exec", "sessions", session.SessionID+":attach")
	socket, _, err := websocket.Dial(ctx, address, &websocket.DialOptions{ //nolint:bodyclose // the library does
		HTTPClient: c.http, HTTPHeader: http.Header{"Authorization": {"Bearer " + c.token}},
	})
	if err != nil {
		return 0, fmt.Errorf("cannot attach to the program: %w", err)
	}
	defer func() { _ = socket.CloseNow() }()
	go terminal.send(ctx, socket)
	for {
		var output wire.ExecOutput
		if err := wsjson.Read(ctx, socket, &output); err != nil {
			return 0, fmt.Errorf("the session broke off: %w", err)
		}
		if output.ExitCode != nil {
			return *output.ExitCode, nil
		}
		if _, err := io.WriteString(terminal.Output, output.Line); err != nil {
			return 0, err
		}
	}
}

// send ends when the socket fails, which the reader learns too.
func (t Terminal) send(ctx context.Context, socket *websocket.Conn) {
	const endOfInput = "\x04"
	var err error
	if t.Columns > 0 {
		err = wsjson.Write(ctx, socket, wire.ExecResize{Type: wire.ExecResizeType, Columns: t.Columns, Rows: t.Rows})
	}
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = t.Input.Read(chunk)
		if n > 0 && socket.Write(ctx, websocket.MessageBinary, chunk[:n]) != nil {
			return
		}
	}
	_ = socket.Write(ctx, websocket.MessageBinary, []byte(endOfInput))
}
