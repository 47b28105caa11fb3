//go:build lab

package lab

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/e2e/lab/labenv"
)

// awaitPage waits until a URL answers with a body that holds text.
func awaitPage(t testing.TB, client *http.Client, url, text string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := client.Get(url)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		assert.Contains(t, string(body), text)
	}, labenv.Patience, labenv.Tick)
}
