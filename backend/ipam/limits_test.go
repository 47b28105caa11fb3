package ipam

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/base/fault"
	"holdfast/backend/core/catalog"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
	"holdfast/backend/wire"
)

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestDocumentsPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	nics := func(count int) string {
		return document(spec.KindHost, "h", "nicMACmap: ["+numbered(count, `{name: e%d, mac: "%012[1]x"},`)+"]")
	}
	_, err := f.try(catalog.Options{DryRun: true}, nics(256))
	assert.NoError(t, err)
	for refusal, text := range map[string]string{
		"spec.nicMACmap: has 257 items, and may have 256": nics(257),
		"spec.ifMapping: has 257 items": templateDocument("t", "ifMapping: ["+numbered(257, "e%d,")+"]",
			1500),
		"spec.autoIfMappingPrio: has 257 items": templateDocument("t",
			"autoIfMappingPrio: ["+numbered(257, "e%d,")+"]", 1500),
		"spec.l3Layout: has 257 items": templateDocument("t",
			"l3Layout: ["+numbered(257, "{subnetName: s%d},")+"]", 1500),
		"more than 10000 Subnets": numbered(10_001,
			`{"kind": "Subnet", "metadata": {"name": "s%d"}}`),
		"metadata.name: is missing": "{apiVersion: " + spec.APIVersion + ", kind: IpamHost}",
	} {
		assert.Contains(t, f.refusal(text), refusal)
	}
}

func TestASheetPastALimitIsRefused(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	for refusal, rows := range map[string]string{
		"hosts.csv: the file is larger than 16 MiB":                strings.Repeat("\n", 16<<20),
		"hosts.csv:2: the row is longer than 256 KiB":              strings.Repeat(",", 300<<10),
		"hosts.csv:2: the row has more than 256 columns":           strings.Repeat("a,", 257),
		"hosts.csv:250002: there are more than 250000 rows":        strings.Repeat("a\n", 250_001),
		"hosts.csv:100002: there are more than 100000 hosts and":   numbered(100_001, "h%d\n"),
		"hosts.csv:258: default/a has more than 256 NICs, address": numbered(300, "a,fd00::1:%x\n"),
		"found more than 200 problems":                             strings.Repeat("a,nonsense\n", 1000),
	} {
		_, err := f.importSheet("host,address\n"+rows, wire.Import{})
		assert.ErrorContains(t, err, refusal)
	}
}

func TestAHostThatKeepsChangingIsSlowedAndNoOtherIs(t *testing.T) {
	t.Parallel()
	f := startRack(t, 2)
	report := func(name string, n int) error {
		_, err := f.Agents.Report(f.asAgent(name),
			&wire.AgentReport{Digest: state.Digest(fmt.Sprint(n)), Files: []string{"edited"}})
		return err
	}
	taken := 0
	err := error(nil)
	for err = report("h0", taken); err == nil && taken < 10*newsBurst; err = report("h0", taken) {
		taken++
	}
	assert.True(t, fault.Is(err, fault.RateLimited), "%v", err)
	assert.GreaterOrEqual(t, taken, newsBurst)
	assert.NoError(t, report("h0", taken-1), "a report with no news is always answered")
	assert.NoError(t, report("h1", 0))
	assert.NotNil(t, f.host("h1").Agent.LastSeen)
}
