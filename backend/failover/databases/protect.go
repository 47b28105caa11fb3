package databases

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/engine"
	"holdfast/backend/failover/spec"
	"holdfast/backend/wire"
)

// Protector puts servers under a plan.
type Protector struct {
	store      *store.Store
	cluster    *cluster.Cluster
	catalog    *catalog.Catalog
	operations Operations
	// automatic says that this node runs with --automatic-failover.
	automatic bool
}

// Protect has each site's node inspect its server, and says what it would change. If it is asked to and nothing
// stands in the way, it makes the changes, applies the plan and adopts the primary. It is safe to repeat.
func (p *Protector) Protect(ctx context.Context, plan string, request wire.ProtectRequest) (*wire.Protection, error) {
	if err := identity.Require(ctx, identity.Admin, "protect a database"); err != nil {
		return nil, err
	}
	if p.store.Format() < spec.SecondFormat {
		return nil, refuse("this takes every node to run this version of Holdfast; finish the upgrade first")
	}
	e, err := p.survey(ctx, plan, request)
	if err != nil {
		return nil, err
	}
	if len(e.problems) == 0 {
		e.judge(p.automatic)
	}
	var documents spec.Configuration
	if len(e.problems) == 0 {
		documents = e.documents()
	}
	if len(e.problems) == 0 {
		if err := p.checkFences(ctx, e, documents); err != nil {
			return nil, err
		}
	}
	result := e.result()
	if len(e.problems) > 0 {
		return result, nil
	}
	result.YAML, err = manifest.YAML(documents)
	if err != nil || !request.Apply {
		return result, err
	}
	// From here on, a caller who goes away must not leave the servers half taken over.
	return result, p.apply(context.WithoutCancel(ctx), e, documents, result)
}

// checkFences has the BMCs answer before any server is changed. Each node that calls one needs its secret first.
func (p *Protector) checkFences(ctx context.Context, e *estate, documents spec.Configuration) error {
	var fences spec.Configuration
	fences.Controllers.Infrastructure = slices.DeleteFunc(slices.Clone(documents.Controllers.Infrastructure),
		func(c wire.ControllerConfig) bool { return c.Auth == nil })
	if len(fences.Controllers.Infrastructure) == 0 {
		return nil
	}
	ref := e.request.FenceCredentials
	password, lacking, err := p.findSecret(ctx, ref, e.voterNames())
	switch {
	case err != nil:
		return err
	case len(lacking) > 0 && password == "":
		e.problem("No node has the secret %s. Set it with `holdfast secret set`.", ref)
		return nil
	case len(lacking) > 0 && !e.request.Apply:
		e.note("The secret %s will be copied to each node that lacks it. The BMCs are checked after that.", ref)
		return nil
	}
	if err := p.setSecret(ctx, sharedPassword{ref, password}, lacking); err != nil {
		return err
	}
	_, err = p.applyDocuments(ctx, fences, catalog.Options{DryRun: true})
	if !fault.Is(err, fault.InvalidArgument) {
		return err
	}
	for _, problem := range fault.Public(err).Problems {
		e.problem("A fence does not work: %s.", problem.Message)
	}
	return nil
}

// findSecret returns a password that some node keeps itself, and the nodes that lack it.
func (p *Protector) findSecret(
	ctx context.Context, ref string, nodes []string,
) (password string, lacking []string, _ error) {
	if !isLocal(ref) {
		return "", nil, nil
	}
	for _, node := range nodes {
		found, err := cluster.Forward[sharedPassword](ctx, p.cluster, node, readSecretMethod, ref)
		if err != nil {
			return "", nil, err
		}
		if found.Password == "" {
			lacking = append(lacking, node)
		} else {
			password = found.Password
		}
	}
	return password, lacking, nil
}

func (p *Protector) setSecret(ctx context.Context, shared sharedPassword, nodes []string) error {
	for _, node := range nodes {
		if _, err := cluster.Forward[struct{}](ctx, p.cluster, node, setSecretMethod, shared); err != nil {
			return err
		}
	}
	return nil
}

// applyDocuments takes the way of any other apply, so that the same checks and two-person rules hold.
func (p *Protector) applyDocuments(
	ctx context.Context, documents spec.Configuration, options catalog.Options,
) (*catalog.Result, error) {
	content, err := manifest.YAML(documents)
	if err != nil {
		return nil, err
	}
	return p.catalog.Apply(ctx, []manifest.File{{Name: "the plan", Content: []byte(content)}}, options)
}

func (p *Protector) apply(ctx context.Context, e *estate, documents spec.Configuration, result *wire.Protection) error {
	if err := p.shareOwnSecret(ctx, e); err != nil {
		return err
	}
	// The primary comes first, as the role that it makes must reach the standbys.
	for _, s := range slices.Concat([]*site{e.primary}, e.others()) {
		if err := p.prepare(ctx, s, e.preparationOf(s)); err != nil {
			return err
		}
	}
	applied, err := p.applyDocuments(ctx, documents, catalog.Options{Reason: "holdfast postgresql protect"})
	if err != nil {
		return err
	}
	if applied.Approval != "" {
		result.Approval = applied.Approval
		result.Notes = append(result.Notes, "The plan takes two people. Once it is approved, run this again.")
		return nil
	}
	if err := p.takeOver(ctx, e); err != nil {
		return err
	}
	result.Applied = true
	return nil
}

func (p *Protector) shareOwnSecret(ctx context.Context, e *estate) error {
	password, lacking, err := p.findSecret(ctx, e.own.Credentials, e.siteNodes())
	if err != nil || len(lacking) == 0 {
		return err
	}
	if password == "" {
		password = rand.Text()
	}
	return p.setSecret(ctx, sharedPassword{e.own.Credentials, password}, lacking)
}

func (p *Protector) prepare(ctx context.Context, s *site, changes preparation) error {
	_, err := cluster.Forward[struct{}](ctx, p.cluster, s.Node, prepareMethod, changes)
	if err != nil {
		public := fault.Public(err)
		return fault.New(public.Code, "site %s: %s; mend that, and run this again", s.Site, public.Message)
	}
	return nil
}

// takeOver adopts the primary, and has each standby follow it under its site's name and with Holdfast's account.
func (p *Protector) takeOver(ctx context.Context, e *estate) error {
	if e.owner == "" {
		if err := p.operate(ctx, e.plan, engine.Command{Kind: engine.Adopt, Site: e.primary.Site}); err != nil {
			return err
		}
	}
	for _, s := range e.others() {
		if s.found.Role != postgresql.Standby || s.Replace || e.owner != "" && !s.isNew {
			continue
		}
		if err := p.operate(ctx, e.plan, engine.Command{Kind: engine.Return, Site: s.Site}); err != nil {
			return err
		}
	}
	// Until now, the primary has also taken its standbys under their earlier names.
	wanted := e.waitsFor(e.primary)
	if wanted.String() == e.waitsForMeanwhile().String() {
		return nil
	}
	last := preparation{Plan: e.plan, Server: *e.primary.found, As: e.own}
	last.Settings = map[string]string{synchronousSetting: wanted.String()}
	return p.prepare(ctx, e.primary, last)
}

const operationTimeout = 2 * time.Minute

// operate runs an operation to its end.
func (p *Protector) operate(ctx context.Context, plan string, command engine.Command) error {
	operation, err := p.operations.Start(ctx, plan, command, "")
	for deadline := time.Now().Add(operationTimeout); err == nil && time.Now().Before(deadline); {
		if operation.State != wire.PlanOperationRunning {
			break
		}
		time.Sleep(20 * time.Millisecond)
		operation, err = p.operations.Get(ctx, plan, operation.Number)
	}
	if err != nil || operation.State == wire.PlanOperationDone {
		return err
	}
	outcome := string(operation.State)
	if operation.Reason != "" {
		outcome = fmt.Sprintf("%s: %s", outcome, operation.Reason)
	}
	return refuse("plan %s is applied, but %s is %s", plan, command.Kind.Name(command.Site), outcome)
}
