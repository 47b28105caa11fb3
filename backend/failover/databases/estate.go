package databases

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/driver"
	"holdfast/backend/failover/driver/postgresql"
	"holdfast/backend/failover/state"
	"holdfast/backend/wire"
)

// This file gathers what a request to protect is about: the sites, their nodes, and what runs there.

// estate is the sites of a plan that is to be made or to grow.
type estate struct {
	plan    string
	request wire.ProtectRequest
	voters  []*wire.Member
	// stored is nil for a new plan, and owner is empty until one is adopted.
	stored      *wire.PlanConfig
	owner       string
	controllers state.Controllers

	sites   []*site
	primary *site
	// login is how the nodes get into the servers now, and own how the controllers will.
	login, own account

	problems, notes []string
}

// site is one of them, with all that the request left out filled in.
type site struct {
	wire.ProtectSite
	address netip.Addr
	// isNew is false for a site that the plan has already. Its controller is then known.
	isNew      bool
	controller *wire.ControllerConfig
	found      *postgresql.Survey
}

func (e *estate) problem(format string, args ...any) {
	e.problems = append(e.problems, fmt.Sprintf(format, args...))
}

func (e *estate) note(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func (e *estate) site(name string) *site {
	at := slices.IndexFunc(e.sites, func(s *site) bool { return s.Site == name })
	if at < 0 {
		return nil
	}
	return e.sites[at]
}

func (e *estate) others() []*site {
	return slices.DeleteFunc(slices.Clone(e.sites), func(s *site) bool { return s == e.primary })
}

func (e *estate) voterNames() (names []string) {
	for _, voter := range e.voters {
		names = append(names, voter.Name)
	}
	return names
}

func (e *estate) siteNodes() (names []string) {
	for _, s := range e.sites {
		names = append(names, s.Node)
	}
	return names
}

var isName = driver.Matches(`[A-Za-z0-9][\w.-]{0,39}`, "must be up to 40 letters, digits, dots, dashes and underscores")

const mostSites = 16

func checkRequest(plan string, request wire.ProtectRequest) error {
	invalid := func(format string, args ...any) error { return fault.New(fault.InvalidArgument, format, args...) }
	switch {
	case isName(plan) != nil:
		return invalid("the plan's name %v", isName(plan))
	case len(request.Sites) == 0 || len(request.Sites) > mostSites:
		return invalid("name from 1 to %d sites", mostSites)
	case (request.User == "") != (request.Credentials == ""):
		return invalid("give both a user and its credentials, or neither")
	case request.RelaxAfterSeconds < 0:
		return invalid("the time after which to relax cannot be negative")
	}
	for _, ref := range []string{request.Credentials, request.FenceCredentials} {
		if _, err := credential.ParseRef(ref); ref != "" && err != nil {
			return invalid("credentials %v", err)
		}
	}
	seen := map[string]bool{}
	for _, s := range request.Sites {
		if isName(s.Site) != nil || seen[s.Site] || s.DataDir != "" && driver.IsPath(s.DataDir) != nil {
			return invalid("name each site once, and give any data directory as a path that starts with /")
		}
		seen[s.Site] = true
	}
	return nil
}

// survey changes nothing. What stands in the way is in the estate's problems.
func (p *Protector) survey(ctx context.Context, plan string, request wire.ProtectRequest) (*estate, error) {
	if err := checkRequest(plan, request); err != nil {
		return nil, err
	}
	members, err := p.cluster.Status(ctx)
	if err != nil {
		return nil, err
	}
	e := &estate{plan: plan, request: request, login: account{request.User, request.Credentials}}
	e.voters = slices.DeleteFunc(members.Nodes, func(m *wire.Member) bool { return !m.Voter })
	if err := p.store.View(ctx, e.readPlan); err != nil {
		return nil, err
	}
	e.own = cmp.Or(e.login, account{postgresql.OwnRole, credential.Local + ":postgresql-" + plan})
	for _, asked := range request.Sites {
		e.addSite(asked)
	}
	if len(e.sites) < 2 {
		e.problem("Name at least two sites.")
	}
	if len(e.problems) > 0 {
		return e, nil
	}
	p.surveySites(ctx, e, e.sites, nil)
	if len(e.problems) == 0 {
		e.choosePrimary()
	}
	if len(e.problems) == 0 {
		vacant := slices.DeleteFunc(e.others(), func(s *site) bool { return s.found != nil })
		p.surveySites(ctx, e, vacant, e.primary.found)
	}
	return e, nil
}

// readPlan takes in the sites that the plan has already, and the account that their controllers use.
func (e *estate) readPlan(r store.Reader) (err error) {
	e.controllers, err = state.ReadControllers(r)
	if err != nil {
		return err
	}
	row, status, err := state.ReadPlan(r, e.plan)
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	e.stored, e.owner = &row.Config, status.Status.Owner
	configs := map[string]*wire.ControllerConfig{}
	for id, c := range e.controllers {
		configs[id] = &c.Config
	}
	servers := serversOf(row.Resolved, configs)
	if len(servers) != len(row.Config.Sites) {
		return refuse("plan %s exists, and does not have a PostgreSQL server at each site; choose another name", e.plan)
	}
	for _, server := range servers {
		connection := server.controller.Connection
		s := &site{controller: server.controller, ProtectSite: wire.ProtectSite{
			Site: server.site.Name, Node: connection[driver.Node.Name], DataDir: connection["data_dir"],
		}}
		for _, other := range servers {
			s.Address = cmp.Or(s.Address, peerHost(other.controller.Connection["peers"], s.Site))
		}
		if auth := server.controller.Auth; auth != nil {
			e.login = cmp.Or(e.login, account{auth.Config["username"], auth.CredentialsRef})
		}
		e.sites = append(e.sites, s)
		e.locate(s)
	}
	return nil
}

func (e *estate) addSite(asked wire.ProtectSite) {
	if known := e.site(asked.Site); known != nil {
		known.Fence = asked.Fence
		if asked.Replace {
			e.problem("Site %s is in the plan already. To replace its data, use `holdfast plan standby --rebuild`.", asked.Site)
		}
		return
	}
	s := &site{ProtectSite: asked, isNew: true}
	e.sites = append(e.sites, s)
	e.locate(s)
}

// locate finds a site's node, and the address at which the other servers reach its server.
func (e *estate) locate(s *site) {
	nodes := slices.DeleteFunc(slices.Clone(e.voters), func(m *wire.Member) bool {
		return m.Site != s.Site || s.Node != "" && m.Name != s.Node
	})
	switch {
	case len(nodes) == 0:
		e.problem("Site %s has no such node. Run one on its database host with --site %[1]s, and join it to the cluster.",
			s.Site)
		return
	case len(nodes) > 1:
		e.problem("Site %s has several nodes. Name the one on its database host with --node.", s.Site)
		return
	}
	s.Node = nodes[0].Name
	ownHost, _, _ := net.SplitHostPort(nodes[0].Address) // a cluster of one has no address
	address, err := netip.ParseAddr(cmp.Or(s.Address, ownHost))
	if err != nil {
		e.problem("Give the IP address of the server at site %s with --address.", s.Site)
	}
	s.address = address
}

// surveySites asks the sites' nodes side by side. With a primary, it asks what a standby of that would find there.
func (p *Protector) surveySites(ctx context.Context, e *estate, sites []*site, primary *postgresql.Survey) {
	failures := make([]error, len(sites))
	var asking sync.WaitGroup
	for i, s := range sites {
		asking.Go(func() {
			request := surveyRequest{DataDir: s.DataDir, As: e.loginAt(s), Primary: primary}
			s.found, failures[i] = cluster.Forward[*postgresql.Survey](ctx, p.cluster, s.Node, surveyMethod, request)
		})
	}
	asking.Wait()
	for i, err := range failures {
		if err != nil {
			e.problem("Site %s: %s.", sites[i].Site, fault.Public(err).Message)
		}
	}
}

// loginAt leaves the plan's account out for a new site, whose node and server do not have it yet.
func (e *estate) loginAt(s *site) account {
	if s.Replace || s.isNew && e.request.User == "" {
		return account{}
	}
	return e.login
}

func (e *estate) choosePrimary() {
	var primaries []string
	for _, s := range e.sites {
		if s.found != nil && s.found.Role == postgresql.Primary && !s.Replace {
			e.primary, primaries = s, append(primaries, s.Site)
		}
	}
	switch {
	case len(primaries) == 0:
		e.problem("No site runs a primary. Start the server that holds your data.")
	case len(primaries) > 1:
		e.problem("The sites %s each run a primary. Name those whose data is to be set aside with --replace.",
			list(primaries))
	case e.owner != "" && e.owner != e.primary.Site:
		e.problem("Site %s owns the plan, but site %s runs the primary. Mend that first.", e.owner, e.primary.Site)
	}
}
