package ipam

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"holdfast/backend/base/identity"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/store"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func (f *fleet) asViewer() *fleet {
	viewer := *f
	viewer.ctx = identity.With(f.ctx, identity.Identity{Name: "guest", Role: identity.Viewer})
	return &viewer
}

// everythingShown is all that can be read about the host h, the template plain, the requests and the audit trail.
func (f *fleet) everythingShown() string {
	h := f.host("h")
	history, errHistory := f.Hosts.History(f.ctx, "", "h")
	review, errReview := f.Reviews.Waiting(f.ctx, "", "")
	file, errFile := f.Hosts.File(f.ctx, "", "h")
	requests, errRequests := store.Select[approval.Request](f.store.Reader(f.ctx), nil)
	templates, errTemplates := f.Layout.Templates(f.ctx, "")
	var records []string
	errAudit := f.store.Reader(f.ctx).DB().Table(audit.Table).Pluck("body", &records).Error
	require.NoError(f.t, errors.Join(errHistory, errReview, errFile, errRequests, errTemplates, errAudit))
	declared, err := templates[0].Manifest()
	require.NoError(f.t, err)
	status := f.get(spec.KindHost, "h")
	inStatus, err := base64.StdEncoding.DecodeString(regexp.MustCompile(`content: (\S+)`).FindStringSubmatch(status)[1])
	require.NoError(f.t, err)
	return state.Fingerprint(h, h.Declared, history, review, file, requests, records, declared, status, string(inStatus),
		f.get(spec.KindTemplate, "plain"), f.export("yaml"))
}

func wifi(password string) string {
	return "wifis:\n  wl0:\n    dhcp4: true\n    access-points:\n      office:\n        password: " + password + "\n"
}

func (f *fleet) hostFile() *wire.HostRevision {
	file, err := f.Hosts.File(f.ctx, "", "h")
	require.NoError(f.t, err)
	return file
}

func TestAPasswordInATemplateIsOnlyForTheAgentAndAnOperatorsHostFile(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24")
	f.apply(templateOf(byDefault, wifi("hunter2-one")), hostDocument("h", 1, ""))
	changed := f.apply(templateOf(byDefault, wifi("hunter2-two")))
	assert.Contains(t, changed.Changes[0].Diff, `password: "***" # changed`)
	assert.Contains(t, f.host("h").Candidate.Diff, `password: "***" # changed`)
	assert.NotContains(t, f.asViewer().everythingShown()+state.Fingerprint(changed), "hunter2")
	f.approveAll(wire.RolloutPace{})
	assert.Contains(t, f.hostFile().Content, "hunter2-two")

	shown := f.get(spec.KindTemplate, "plain")
	assert.Equal(t, catalog.Unchanged, f.apply(shown).Changes[0].Action)
	f.apply(strings.Replace(shown, "dhcp4: true", "dhcp4: false", 1))
	f.approveAll(wire.RolloutPace{})
	own, err := f.Agents.OwnFile(f.asAgent("h"))
	require.NoError(t, err)
	assert.Regexp(t, `(?s)hunter2-two.*dhcp4: false`, own.Content)
	assert.Contains(t, f.refusal(strings.Replace(shown, "name: plain", "name: copy", 1)), "there is none in that place")

	f.apply(hostDocument("h", 1, fmt.Sprintf("npTemplateOverride: %q", wifi("hunter2-own"))))
	assert.NotContains(t, f.asViewer().everythingShown(), "hunter2")
	deleted, err := f.catalog.Delete(f.ctx, spec.Ref(spec.KindHost, "default/h"), "")
	require.NoError(t, err)
	assert.NotContains(t, deleted.Diff, "hunter2")
}

func TestATemplateNamesAStoredSecret(t *testing.T) {
	f := startWith(t, "cidr: 10.0.0.0/24")
	template := templateOf(byDefault, wifi(`{{secret "netplan/wifi"}}`))
	assert.Contains(t, f.refusal(template), "local:netplan/wifi is not set")
	assert.Contains(t, f.refusal(templateOf(byDefault, wifi(`{{secret "bmc/east"}}`))), "netplan as a part of its path")

	f.secrets.Store("local:netplan/wifi", `hunter2 "one"`)
	f.apply(template, hostDocument("h", 1, ""))
	file := f.hostFile()
	assert.Contains(t, file.Content, `password: "hunter2 \"one\""`)
	assert.Equal(t, state.Digest(file.Content), file.Hash)
	assert.Equal(t, catalog.Unchanged, f.apply(template).Changes[0].Action)

	f.secrets.Store("local:netplan/wifi", "hunter2-two")
	assert.Equal(t, []string{"The secret local:netplan/wifi has a new value."}, f.apply(template).Changes[0].Notes)
	assert.Equal(t, file, f.hostFile(), "the new value waits for approval")
	assert.NotContains(t, f.asViewer().everythingShown(), "hunter2")
	f.approveAll(wire.RolloutPace{})

	f.secrets.Clear()
	assert.Contains(t, f.apply(template).Warnings[0].Message, "keeps the value that was read before")
	reply, err := f.Agents.Report(f.asAgent("h"), &wire.AgentReport{Digest: file.Hash, Applied: file.Hash})
	require.NoError(t, err)
	assert.Nil(t, reply.Order, "a first report of another file waits for review")
	f.approveAll(wire.RolloutPace{})
	reply, err = f.Agents.Report(f.asAgent("h"), &wire.AgentReport{Digest: file.Hash, Applied: file.Hash})
	require.NoError(t, err)
	assert.Contains(t, reply.Order.Content, "hunter2-two")
	assert.Equal(t, state.Digest(reply.Order.Content), reply.Order.Hash)

	f.stop()
	stored, err := filepath.Glob(filepath.Join(f.dir, "*.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, stored)
	for _, path := range stored {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(content), "hunter2", path)
	}
}
