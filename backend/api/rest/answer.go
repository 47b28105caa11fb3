package rest

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"holdfast/backend/core/admission"
)

// The reader of a bulk answer must take each piece of it in time, since few of those are held at once.
const (
	answerPiece   = 64 << 10
	answerTimeout = 10 * time.Second
)

// bulkWriter hangs up on a reader that stalls in a bulk answer.
type bulkWriter struct {
	gin.ResponseWriter
	ctx context.Context
}

func (w bulkWriter) Write(content []byte) (written int, _ error) {
	if !admission.IsBulk(w.ctx) {
		return w.ResponseWriter.Write(content)
	}
	defer w.setDeadline(time.Time{})
	for piece := range slices.Chunk(content, answerPiece) {
		w.setDeadline(time.Now().Add(answerTimeout))
		n, err := w.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w bulkWriter) setDeadline(deadline time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(deadline) // fails only on a connection that is gone
}

func (w bulkWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// streamedList is an answer that ends in an array, whose members are written as they are read.
type streamedList struct {
	// opening is the JSON before the first member.
	opening string
	members iter.Seq2[any, error]
}

func (l streamedList) write(w io.Writer) error {
	out := bufio.NewWriterSize(w, answerPiece)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_, _ = out.WriteString(l.opening) // here and below: the next Encode, or the Flush, reports a failure
	separator := ""
	for member, err := range l.members {
		_, _ = out.WriteString(separator)
		separator = ","
		if err == nil {
			err = encoder.Encode(member)
		}
		if err != nil {
			return err
		}
	}
	_, _ = out.WriteString("]}\n")
	return out.Flush()
}

// formats are Huma's own, and also write a streamedList.
// A failure halfway breaks the connection, so that no client takes a part for the whole.
func (s *server) formats() map[string]huma.Format {
	format := huma.DefaultJSONFormat
	format.Marshal = func(w io.Writer, value any) error {
		list, isStreamed := value.(streamedList)
		if !isStreamed {
			return huma.DefaultJSONFormat.Marshal(w, value)
		}
		if err := list.write(w); err != nil {
			s.Logger.Debug("a list broke off", "error", err)
			panic(http.ErrAbortHandler)
		}
		return nil
	}
	return map[string]huma.Format{"application/json": format, "json": format}
}
