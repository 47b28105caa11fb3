// Package state holds what is stored about hosts: their documents, files, pins and render jobs, and what their agents
// reported. It also has the few types that load those rows into a transaction once, and keep its changes to them.
//
// A row's column names come from its Go field names, and are part of the stored format. Pin one before you rename it.
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"holdfast/backend/core/store"
)

// The tables.
const (
	HostsTable     = "ipam_hosts"
	StatesTable    = "ipam_states"
	RevisionsTable = "ipam_revisions"
	SubnetsTable   = "ipam_subnets"
	PoolsTable     = "ipam_pools"
	TemplatesTable = "ipam_templates"
	IPaddrsTable   = "ipam_ipaddrs"
	AddressesTable = "ipam_addresses"
	GapsTable      = "ipam_gaps"
	MarksTable     = "ipam_marks"
	SecretsTable   = "ipam_secrets"
	JobsTable      = "ipam_jobs"
	RolloutsTable  = "ipam_rollouts"
	StepsTable     = "ipam_rollout_steps"
)

// The guard rows. A transaction that checks a rule about one of these sets reads its guard, and each writer bumps it.
const (
	LayoutGuard    = "ipam/layout" // Subnets, SubnetPools and templates
	HostsGuard     = "ipam/hosts"
	AddressesGuard = "ipam/addresses"
	MarksGuard     = "ipam/marks"
)

// IsFormat2 reports whether the cluster has left format 1, and so has no node of the first release. Until then it lacks
// the tables of marks and secrets, and must store no field that such a node would pass over.
func IsFormat2(r store.Reader) bool { return store.FormatOf(r) >= 2 }

// Fingerprint returns values as JSON, for comparing or hashing them.
func Fingerprint(values ...any) string {
	text, err := json.Marshal(values)
	if err != nil {
		panic(err) // callers pass only what is also stored as JSON
	}
	return string(text)
}

// Digest returns the SHA-256 of a text, in hex.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
