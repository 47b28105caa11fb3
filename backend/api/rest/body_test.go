package rest

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/admission"
)

func TestLargeBodiesShareABudgetAndSmallOnesNeverWait(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	synctest.Test(t, func(t *testing.T) {
		s := &server{Config{Logger: slog.New(slog.DiscardHandler)}}
		s.Admission = admission.NewLimiter()
		router := gin.New()
		answer := make(chan bool)
		finish := make(chan bool)
		router.Use(s.noteRequest, func(c *gin.Context) { setIdentity(c, identity.System) }, s.limitBodies())
		router.POST("/graphql", func(c *gin.Context) {
			size, err := io.Copy(io.Discard, c.Request.Body)
			assert.NoError(t, err)
			if c.Query("stream") == "" {
				c.JSON(http.StatusOK, size)
				return
			}
			<-answer
			c.String(http.StatusOK, "the stream has begun")
			<-finish
		})
		post := func(query string, size int) string {
			recorder := httptest.NewRecorder()
			router.ServeHTTP(recorder,
				httptest.NewRequest(http.MethodPost, "/graphql"+query, strings.NewReader(strings.Repeat(" ", size))))
			return recorder.Body.String()
		}
		start := time.Now()
		stalled, sender := io.Pipe()
		defer sender.Close()
		upload := httptest.NewRequest(http.MethodPost, "/graphql", stalled)
		upload.ContentLength = largestBody
		go router.ServeHTTP(httptest.NewRecorder(), upload)
		_, err := sender.Write(make([]byte, 2<<20))
		require.NoError(t, err)
		for _, size := range []int{100_000, 5 << 20, largestBody} {
			assert.Equal(t, strconv.Itoa(size), post("", size))
		}
		assert.Zero(t, time.Since(start), "nobody waits for an upload that has stalled")

		go post("?stream=yes", 5<<20)
		synctest.Wait()
		assert.Equal(t, "65536", post("", 64<<10))
		assert.Zero(t, time.Since(start))
		assert.Contains(t, post("", 64<<10+1), "busy with other large requests")
		assert.Equal(t, bodyTimeout, time.Since(start))

		close(answer)
		assert.Equal(t, "5242880", post("", 5<<20))
		close(finish)
	})
}

func FuzzMeasureJSON(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a": [1, 2, {"b": null}], "c": "[,{\"\\"}`, `[[[]], "\\", "]"]`, `7`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		values, depth := measureJSON(body)
		if !json.Valid(body) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		var walk func() (values, depth int)
		walk = func() (values, depth int) {
			token, err := decoder.Token()
			require.NoError(t, err)
			if _, opens := token.(json.Delim); !opens {
				return 0, 0
			}
			for decoder.More() {
				if token == json.Delim('{') {
					walk() // the key
				}
				inner, innerDepth := walk()
				values = values + 1 + inner
				depth = max(depth, innerDepth)
			}
			_, err = decoder.Token()
			require.NoError(t, err)
			return max(values, 1), depth + 1
		}
		wantValues, wantDepth := walk()
		assert.Equal(t, []int{wantValues, wantDepth}, []int{values, depth})
	})
}
