package monitor

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"holdfast/backend/wire"
)

func TestSpaceIsJudgedByBytesAndByShare(t *testing.T) {
	for want, disks := range map[string][][2]uint64{
		Failed: {{255e6, 300e6}},
		Warned: {{900e6, 2e9}, {40e9, 1000e9}},
		Passed: {{2e9, 10e9}},
	} {
		for _, disk := range disks {
			found := judgeSpace("/data", disk[0], disk[1])
			assert.Equal(t, want, found.Result, disk)
			assert.Equal(t, want != Passed, found.Remedy != "")
		}
	}
}

func TestACertificateIsLateByItsOwnLifetime(t *testing.T) {
	now := time.Now()
	for days, want := range map[[2]time.Duration]string{
		{-60, 30}: Passed,
		{-70, 20}: Warned,
		{-3, 3}:   Passed,
		{-5, 1}:   Warned,
		{-9, -1}:  Failed,
		{1, 90}:   Failed,
	} {
		var f findings
		f.judgeCertificate("node",
			&x509.Certificate{NotBefore: now.Add(days[0] * 24 * time.Hour), NotAfter: now.Add(days[1] * 24 * time.Hour)}, now)
		assert.Equal(t, want, f[0].Result, "%d to %d", days[0], days[1])
	}
}

func TestASiteThatQuorumDependsOnIsNamed(t *testing.T) {
	for sites, want := range map[string][]string{
		"a":   {"This node is a cluster of one. Automatic failover takes three."},
		"abw": {"Node n0 leads 3 voters, with 1 to spare."},
		"aab": {"Losing site a would lose quorum."},
		"ab":  {"Losing site a would lose quorum.", "Losing site b would lose quorum."},
	} {
		status := &wire.ClusterStatus{Quorum: true, Leader: "n0", Spare: 1}
		for i, site := range sites {
			status.Nodes = append(status.Nodes, &wire.Member{
				Name:      fmt.Sprint("n", i),
				Site:      string(site),
				Voter:     true,
				Reachable: true,
			})
		}
		var f findings
		f.judgeQuorum(status)
		var details []string
		for _, found := range f {
			details = append(details, found.Detail)
		}
		assert.Equal(t, want, details)
	}
}
