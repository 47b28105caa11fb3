// Package monitor says how a node is: to a person as the doctor's findings, and to Prometheus as metrics.
// It changes nothing.
package monitor

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"

	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/controlplane"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover"
	"holdfast/backend/ipam"
	"holdfast/backend/ops/backup"
	"holdfast/backend/wire"
)

// Monitor is what it looks at.
type Monitor struct {
	Version string
	Dir     datadir.Dir
	// ServesTLS says that the folder's certificate file is of the running node.
	ServesTLS bool
	Logger    *slog.Logger

	Store        *store.Store
	Cluster      *cluster.Cluster
	Approvals    *approval.Service
	Backups      *backup.Service
	ControlPlane *controlplane.Service
	Failover     *failover.Service
	IPAM         *ipam.Service
}

// certificates returns those that someone must renew, by what serves them. The cluster's own renew themselves.
func (m *Monitor) certificates(ctx context.Context) map[string]*x509.Certificate {
	files := map[string][]byte{"controlplane": m.ControlPlane.Container.Certificate(ctx)}
	if m.ServesTLS {
		files["node"], _ = os.ReadFile(m.Dir.CertificateFile()) // one that cannot be read is left out below
	}
	found := map[string]*x509.Certificate{}
	for use, file := range files {
		if block, _ := pem.Decode(file); block != nil {
			if certificate, err := x509.ParseCertificate(block.Bytes); err == nil {
				found[use] = certificate
			}
		}
	}
	return found
}

// ownControlPlane returns nil for a node that has none.
func (m *Monitor) ownControlPlane(ctx context.Context) (*wire.ControlPlane, error) {
	own, err := m.ControlPlane.Get(ctx, m.Cluster.Name())
	if fault.Is(err, fault.NotFound) {
		return nil, nil
	}
	return own, err
}
