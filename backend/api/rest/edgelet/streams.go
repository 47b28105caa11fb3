package edgelet

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/gin-gonic/gin"

	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane/docker"
	"holdfast/backend/wire"
)

func (s *server) streamRoutes() map[string]route {
	return map[string]route{
		"GET /ms/{id}/logs:stream": s.streamLog,
		"POST /ms/{id}/exec/sessions": func(c *gin.Context) (any, error) {
			body, err := bodyOf[struct{ Command []string }](c)
			if err != nil {
				return nil, err
			}
			return s.Fog.StartExec(c.Request.Context(), c.Param("id"), body.Command)
		},
		"GET /ms/{id}/exec/sessions/{session}": func(c *gin.Context) (any, error) {
			if session, attaches := strings.CutSuffix(c.Param("session"), ":attach"); attaches {
				return s.attach(c, session)
			}
			return s.Fog.ExecStatus(c.Request.Context(), c.Param("id"), c.Param("session"))
		},
		"DELETE /ms/{id}/exec/sessions/{session}": func(c *gin.Context) (any, error) {
			err := s.Fog.StopExec(c.Request.Context(), c.Param("id"), c.Param("session"))
			return gin.H{"status": "ok", "sessionId": c.Param("session")}, err
		},
	}
}

// withSocket serves a WebSocket. If the request is for none, the library has answered it.
func withSocket(c *gin.Context, serve func(*websocket.Conn)) {
	if socket, err := websocket.Accept(c.Writer, c.Request, nil); err == nil {
		serve(socket)
		_ = socket.Close(websocket.StatusNormalClosure, "") // the other end may have gone first
	}
}

func (s *server) streamLog(c *gin.Context) (any, error) {
	const edgeletsTail = "50"
	ctx, cancel := s.Auth.WhileValid(c.Request.Context())
	defer cancel()
	query, err := logQueryOf(c, edgeletsTail)
	if err != nil {
		return nil, err
	}
	follow, err := s.Fog.FollowLog(ctx, c.Param("id"), query)
	if err != nil {
		return nil, err
	}
	withSocket(c, func(socket *websocket.Conn) {
		open := socket.CloseRead(ctx)
		err := follow(open, func(line wire.LogLine) error { return wsjson.Write(open, socket, line) })
		if err != nil && open.Err() == nil {
			_ = wsjson.Write(open, socket, gin.H{"error": fault.Public(err).Message}) // the stream ends either way
		}
	})
	return answered{}, nil
}

func (s *server) attach(c *gin.Context, session string) (any, error) {
	ctx, cancel := s.Auth.WhileValid(c.Request.Context())
	defer cancel()
	return answered{}, s.Fog.AttachExec(ctx, c.Param("id"), session, func(terminal *docker.Terminal) {
		withSocket(c, func(socket *websocket.Conn) {
			go func() {
				defer cancel()
				typeInto(ctx, terminal, socket)
			}()
			showOutput(ctx, terminal, socket)
		})
	})
}

// typeInto takes each message for input, unless it gives the terminal's size.
func typeInto(ctx context.Context, terminal *docker.Terminal, socket *websocket.Conn) {
	for {
		_, message, err := socket.Read(ctx)
		if err != nil {
			return
		}
		var size wire.ExecResize
		if json.Unmarshal(message, &size) == nil && size.Type == wire.ExecResizeType {
			_ = terminal.Resize(ctx, size.Columns, size.Rows) // the program works at its old size too
		} else {
			_, _ = terminal.Write(message) // a program that has ended also ends the output
		}
	}
}

func showOutput(ctx context.Context, terminal *docker.Terminal, socket *websocket.Conn) {
	var waiting []byte
	var err error
	for chunk := make([]byte, 4096); err == nil; {
		var n int
		n, err = terminal.Read(chunk)
		waiting = append(waiting, chunk[:n]...)
		whole := wholeCharacters(waiting)
		if whole > 0 {
			err = cmp.Or(wsjson.Write(ctx, socket, wire.ExecOutput{Stream: "stdout", Line: string(waiting[:whole])}), err)
		}
		waiting = waiting[whole:]
	}
	code, err := terminal.AwaitExit(ctx)
	if err == nil {
		_ = wsjson.Write(ctx, socket, wire.ExecOutput{Stream: "control", Line: "session closed", ExitCode: &code})
	}
}

// wholeCharacters returns a text's length without a last character that is cut short, which JSON would spoil.
func wholeCharacters(text []byte) int {
	for start := len(text) - 1; start >= max(0, len(text)-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) && !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}
