package http

import (
	"bytes"
	"encoding/json"
	"testing"

	"holdfast/backend/failover/driver"

	"github.com/stretchr/testify/require"
)

func FuzzLag(f *testing.F) {
	for _, body := range []string{
		`{"replica": {"lag": 1.5}}`, `{"replica": {"lag": null}}`, `{"replica": {"lag": "0"}}`,
		`{"replica": 0}`, `0`, `<html>`,
	} {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		lag := lagIn(body, driver.Params{"lag_field": json.RawMessage(`"replica.lag"`)})
		if lag == nil {
			return
		}
		var page map[string]any
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&page))
		replica, _ := page["replica"].(map[string]any)
		number, _ := replica["lag"].(json.Number)
		written, err := number.Float64()
		require.NoError(t, err, "a lag was read where there is no number")
		require.InDelta(t, written, *lag, 0)
	})
}
