package rest

import (
	"context"

	"holdfast/backend/core/approval"
)

// Attestation is the word that a fence's target is off.
type Attestation struct {
	Binding string `json:"binding"`
	Reason  string `json:"reason"`
}

// Override is a loss of data that an operator accepts.
type Override struct {
	MaxLagSeconds    *float64 `json:"max_lag_seconds,omitempty"`
	AcceptUnknownLag bool     `json:"accept_unknown_lag,omitempty"`
	Reason           string   `json:"reason"`
}

// Retirement names a site that is gone for good.
type Retirement struct {
	Site   string `json:"site"`
	Reason string `json:"reason,omitempty"`
}

// addWords has the routes that answer with an approval request. The word has taken effect if that is approved.
func (s *server) addWords(a routes) {
	handle(a, operation("plan-attest", "POST /plans/{name}/attest", "Give your word that a fence's target is off"),
		func(ctx context.Context, in *about[Attestation]) (*approval.Request, error) {
			return s.Failover.Attest(ctx, in.Name, in.Body.Binding, in.Body.Reason)
		})
	handle(a, operation("plan-override", "POST /plans/{name}/override", "Accept a loss of data for the failover that waits"),
		func(ctx context.Context, in *about[Override]) (*approval.Request, error) {
			return s.Failover.Override(ctx, in.Name, in.Body.MaxLagSeconds, in.Body.AcceptUnknownLag, in.Body.Reason)
		})
	handle(a, operation("plan-retire", "POST /plans/{name}/retire", "Write off a site that is gone for good"),
		func(ctx context.Context, in *about[Retirement]) (*approval.Request, error) {
			return s.Failover.Retire(ctx, in.Name, in.Body.Site, in.Body.Reason)
		})
}
