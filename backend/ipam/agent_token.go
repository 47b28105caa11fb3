package ipam

import (
	"context"
	"strings"

	"holdfast/backend/access/auth"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
)

func scopeOf(host string) string { return refOf(kindHost, host).String() }

// CreateAgentToken makes a token that is good for one host's agent and nothing else. The host need not exist yet.
func (s *Service) CreateAgentToken(ctx context.Context, namespace, name string, wanted auth.NewToken) (*auth.IssuedToken, error) {
	if id := refOf(kindHost, idOf(namespace, name)); !isName(name) || !manifest.IsDNSLabel(id.Namespace) {
		return nil, fault.New(fault.InvalidArgument, "a host has %s, and its namespace %s", nameRule, manifest.DNSLabelRule)
	}
	if wanted.Name == "" {
		wanted.Name = "agent"
	}
	return s.config.Auth.CreateScopedToken(ctx, scopeOf(idOf(namespace, name)), wanted)
}

// callingHost returns the id of the host whose token the caller holds.
func callingHost(ctx context.Context) (string, error) {
	id, isAgent := strings.CutPrefix(identity.From(ctx).Scope, kindHost+" ")
	if !isAgent {
		return "", fault.New(fault.Forbidden, "this is for a host's agent, with a token from `holdfast token create --host NAME`")
	}
	return id, nil
}
