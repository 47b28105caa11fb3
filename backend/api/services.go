// Package api lists the services that REST and GraphQL stand on.
package api

import (
	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/access/policy"
	"holdfast/backend/access/team"
	"holdfast/backend/access/webhook"
	"holdfast/backend/controlplane"
	"holdfast/backend/controlplane/fog"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/admission"
	"holdfast/backend/core/approval"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover"
	"holdfast/backend/ipam"
	"holdfast/backend/ops/backup"
	"holdfast/backend/ops/monitor"
)

// Services is a node's services. Each holds its own rules, role checks and audit records.
type Services struct {
	// Store is for watching. Reads and writes go through the others.
	Admission *admission.Limiter
	Store     *store.Store

	Approvals *approval.Service
	Audit     *audit.Trail
	Auth      *auth.Service
	Backups   *backup.Service
	Catalog   *catalog.Catalog
	Cluster   *cluster.Cluster
	Policy    *policy.Service
	Secrets   *credential.Service
	Teams     *team.Service
	Webhooks  *webhook.Service

	ControlPlane *controlplane.Service
	Fog          *fog.Service
	Images       *images.Service
	Failover     *failover.Service
	IPAM         *ipam.Service
	Monitor      *monitor.Monitor
}
