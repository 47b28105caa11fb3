package docker

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/stdcopy"

	"holdfast/backend/wire"
)

// LogQuery selects lines of a container's log. It also travels between nodes, so its JSON names are fixed.
type LogQuery struct {
	// Tail is how many of the last lines to read. Since and Until, unless zero, then narrow those.
	Tail  int       `json:"Tail"`
	Since time.Time `json:"Since"`
	Until time.Time `json:"Until"`
	// Follow waits for more lines, until the container stops.
	Follow bool `json:"Follow"`
}

// Logs calls each for the lines that the query selects, oldest first, until it returns an error.
func (e *Engine) Logs(ctx context.Context, id string, query LogQuery, each func(wire.LogLine) error) error {
	if !query.Follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	return e.stream(ctx, "reading the container's log", func(api *client.Client) error {
		log, err := api.ContainerLogs(ctx, id, container.LogsOptions{
			ShowStdout: true, ShowStderr: true, Timestamps: true, Follow: query.Follow,
			Tail: strconv.Itoa(query.Tail), Since: instant(query.Since), Until: instant(query.Until),
		})
		if err != nil {
			return err
		}
		defer log.Close()
		stdout := &lineWriter{stream: "stdout", each: each}
		stderr := &lineWriter{stream: "stderr", each: each}
		if _, err := stdcopy.StdCopy(stdout, stderr, log); err != nil {
			return err
		}
		if err := stdout.flush(); err != nil {
			return err
		}
		return stderr.flush()
	})
}

// boundedLog limits a container's log to 30 MB if the engine keeps it in JSON files, which grow without end. Any other
// driver has limits of its own, or sends the log where the engine's admin wants it.
func (e *Engine) boundedLog(ctx context.Context, api *client.Client) (container.LogConfig, error) {
	e.mu.Lock()
	driver := e.logDriver
	e.mu.Unlock()
	if driver == "" {
		info, err := api.Info(ctx)
		if err != nil {
			return container.LogConfig{}, err
		}
		driver = info.LoggingDriver
		e.mu.Lock()
		e.logDriver = driver
		e.mu.Unlock()
	}
	if driver != "json-file" && driver != "k8s-file" { // the second is Podman's
		return container.LogConfig{}, nil
	}
	return container.LogConfig{Type: driver, Config: map[string]string{"max-size": "10m", "max-file": "3"}}, nil
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

// longestLine bounds the memory that a container can take by never ending a line.
const longestLine = 1 << 20

// lineWriter gets one write for each piece of a line, each with a time before it. The
// engine cuts a line at 16 KB; it is joined again here, or a secret might be cut in two.
type lineWriter struct {
	stream string
	each   func(wire.LogLine) error
	began  time.Time
	text   bytes.Buffer
}

func (w *lineWriter) Write(piece []byte) (int, error) {
	stamp, text, _ := bytes.Cut(piece, []byte(" "))
	if w.text.Len() == 0 {
		w.began = timeOrZero(string(stamp))
	}
	w.text.Write(text)
	if bytes.HasSuffix(text, []byte("\n")) || w.text.Len() > longestLine {
		return len(piece), w.flush()
	}
	return len(piece), nil
}

func (w *lineWriter) flush() error {
	if w.text.Len() == 0 {
		return nil
	}
	defer w.text.Reset()
	return w.each(wire.LogLine{Time: w.began, Stream: w.stream, Text: strings.TrimRight(w.text.String(), "\r\n")})
}
