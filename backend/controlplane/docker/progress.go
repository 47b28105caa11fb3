package docker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// message is one line of the engine's answer to a pull, load or import.
type message struct {
	ID, Status, Stream string
	ProgressDetail     struct{ Current, Total int64 }
	ErrorDetail        *struct{ Message string }
}

// readMessages reads an answer to its end. The engine answers 200 before it has done the work,
// and reports a failure as one more message.
func readMessages(answer io.ReadCloser, each func(message)) error {
	defer answer.Close()
	for messages := json.NewDecoder(answer); ; {
		var m message
		err := messages.Decode(&m)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("the engine broke off: %w", err)
		case m.ErrorDetail != nil:
			return errors.New(m.ErrorDetail.Message)
		}
		each(m)
	}
}

// layers holds how much of each layer of a pull is done, from 0 to 1. They weigh
// the same, since the engine tells a layer's size only when its download begins.
type layers map[string]float64

// layerSteps gives the share of a layer's work that is done when a step begins, and when it ends.
var layerSteps = map[string][2]float64{
	"Pulling fs layer":  {0, 0},
	"Downloading":       {0, 0.8},
	"Download complete": {0.8, 0.8},
	"Extracting":        {0.8, 1},
	"Pull complete":     {1, 1},
	"Already exists":    {1, 1},
}

func (l layers) note(m message) {
	step, known := layerSteps[m.Status]
	if !known {
		return
	}
	done := step[0]
	detail := m.ProgressDetail
	if detail.Total > 0 {
		done += (step[1] - step[0]) * min(1, float64(detail.Current)/float64(detail.Total))
	}
	l[m.ID] = max(l[m.ID], done)
}

func (l layers) percent() int {
	sum := 0.0
	for _, done := range l {
		sum += done
	}
	return int(100 * sum / float64(max(len(l), 1)))
}
