package api

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/e2e/harness"
)

// asBytes gives a file as the console sends it.
func asBytes(content string) map[string]any {
	encoded := base64.StdEncoding.EncodeToString([]byte(content))
	return map[string]any{"file": map[string]any{"name": "saved", "content": encoded, "base64": true}}
}

func TestTheNodeDecodesTheBytesThatTheConsoleSends(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)

	const importHosts = `mutation($file: FileInput!) {importHosts(file: $file, dryRun: true) {changes {diff}}}`
	windows1252 := "host,nic,mac,primary,label:room\nweb-1,eno1,02:00:00:00:01:01,yes,caf\xe9\n"
	assert.Contains(t, node.GraphQL(importHosts, asBytes(windows1252)), "room: café")

	const fileText = `query($file: FileInput!) {fileText(file: $file)}`
	assert.JSONEq(t, `{"fileText": "cé"}`, node.GraphQL(fileText, asBytes("\xff\xfec\x00\xe9\x00")))
	assert.Contains(t, node.TryGraphQL(fileText, asBytes("caf\xe9")), "save it as UTF-8")
	assert.Contains(t, node.TryGraphQL(`{fileText(file: {content: "?", base64: true})}`, nil), "is not base64")
}
