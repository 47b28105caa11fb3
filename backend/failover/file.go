package failover

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/reconcile"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/catalog"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/spec"
	"holdfast/backend/failover/state"
)

// ConfigFile proposes the file of `serve --config` whenever that differs from the one that this node last proposed.
type ConfigFile struct {
	// path is empty for a node without a file.
	path    string
	store   *store.Store
	cluster *cluster.Cluster
	catalog *catalog.Catalog
	logger  *slog.Logger
	task    reconcile.Task

	mu sync.Mutex
	// waiting is the file as it was last read, until it is in force or has been found wrong.
	waiting *fileContent
}

// fileContent is the file as it was read once.
type fileContent struct {
	manifest.File
	row state.File
	// err is set if the file is wrong by itself.
	err error
}

const retryFile = 2 * time.Second

// Load is for a node's start. A file that is wrong is an error.
// One that only has to wait, for quorum or for a controller, is tried again later.
func (f *ConfigFile) Load(ctx context.Context) error {
	content := f.read()
	if content.err != nil {
		return content.err
	}
	if f.cluster.HasQuorum() {
		err := f.propose(ctx, content)
		if err == nil || !isTemporary(err) {
			return err
		}
	}
	f.enqueue(content)
	return nil
}

// Reload reads the file again. A wrong one changes nothing, and raises an attention item.
func (f *ConfigFile) Reload() {
	if f.path == "" {
		f.logger.Info("there is nothing to reload, as the node runs without --config")
		return
	}
	f.enqueue(f.read())
}

func (f *ConfigFile) enqueue(content *fileContent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.waiting = content
	f.task.Wake()
}

func (f *ConfigFile) read() *fileContent {
	content := &fileContent{File: manifest.File{Name: f.path}, row: state.File{Row: store.Row{ID: f.cluster.Name()}}}
	if f.path == "" {
		return content
	}
	bytes, err := os.ReadFile(f.path)
	if err != nil {
		content.err = fault.New(fault.InvalidArgument, "--config: %v", err)
		return content
	}
	content.Content = bytes
	documents, problems := manifest.Read(content.File)
	entries := spec.Read(documents)
	for _, document := range documents {
		if !slices.Contains(spec.Kinds, document.Kind) {
			document.Problem("kind", "a configuration file holds controllers and availability_plans; "+
				"apply other kinds with `holdfast apply`")
		}
		problems = append(problems, document.Problems...)
	}
	if len(documents)+len(problems) == 0 {
		problems = append(problems, fault.Problem{
			File: f.path, Message: "it is empty; for no entries, write `availability_plans: []`",
		})
	}
	content.err = fault.Invalid(problems)

	var fingerprints []string
	for _, entry := range entries.Controllers {
		content.row.Entries = append(content.row.Entries, state.ControllerRef(entry.Config.ID))
		fingerprints = append(fingerprints, entry.Category+spec.Fingerprint(entry.Config))
	}
	for _, entry := range entries.Plans {
		content.row.Entries = append(content.row.Entries, state.PlanRef(entry.Config.ID))
		fingerprints = append(fingerprints, spec.Fingerprint(entry.Config))
	}
	slices.Sort(fingerprints)
	content.row.Fingerprint = spec.Fingerprint(fingerprints)
	return content
}

// isTemporary reports whether trying the same file again could work.
func isTemporary(err error) bool {
	public := fault.Public(err)
	if public.Code != fault.InvalidArgument {
		return true
	}
	isLasting := func(p fault.Problem) bool { return !p.Temporary }
	return len(public.Problems) > 0 && !slices.ContainsFunc(public.Problems, isLasting)
}

func (f *ConfigFile) pass(ctx context.Context) (reconcile.Result, error) {
	f.mu.Lock()
	content := f.waiting
	f.mu.Unlock()
	if content == nil || !f.cluster.HasQuorum() {
		return reconcile.Done, nil
	}
	if failure := f.propose(ctx, content); failure != nil {
		err := f.noteTrouble(ctx, failure)
		if err != nil || isTemporary(failure) {
			return reconcile.After(retryFile), err
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.waiting == content {
		f.waiting = nil
	}
	return reconcile.Done, nil
}

func (f *ConfigFile) propose(ctx context.Context, content *fileContent) error {
	if content.err != nil {
		return content.err
	}
	if err := f.cluster.CatchUp(ctx); err != nil {
		return err
	}
	last, err := store.Get[state.File](f.store.Reader(ctx), content.row.ID)
	if err != nil {
		return err
	}
	if f.path == "" {
		return f.forget(ctx, last)
	}
	unchanged := last != nil && last.Fingerprint == content.row.Fingerprint
	if unchanged && last.Trouble == "" {
		return nil
	}
	if !unchanged {
		if err := f.apply(ctx, content); err != nil {
			return err
		}
	}
	return f.store.Update(ctx, func(tx *store.Tx) error {
		tx.Put(new(content.row))
		return nil
	})
}

// forget passes the entries of the file that this node used to have to the API.
func (f *ConfigFile) forget(ctx context.Context, last *state.File) error {
	if last == nil {
		return nil
	}
	return f.store.Update(ctx, func(tx *store.Tx) error {
		state.ForgetNode(tx, last.ID)
		return nil
	})
}

func (f *ConfigFile) apply(ctx context.Context, content *fileContent) error {
	node := identity.Identity{Name: "config@" + content.row.ID, Role: identity.Admin, Kind: identity.Service}
	result, err := f.catalog.Apply(identity.With(ctx, node), []manifest.File{content.File}, catalog.Options{})
	if err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		f.logger.Warn(warning.String())
	}
	if result.Approval != "" {
		f.logger.Warn("the configuration file takes a second person", "request", result.Approval)
	} else {
		f.logger.Info("the configuration file is in force", "fingerprint", content.row.Fingerprint)
	}
	return nil
}

func (f *ConfigFile) noteTrouble(ctx context.Context, failure error) error {
	public := fault.Public(failure)
	trouble := public.Message
	if len(public.Problems) > 0 {
		trouble = public.Problems[0].String()
	}
	return f.store.Update(ctx, func(tx *store.Tx) error {
		row, err := store.Get[state.File](tx, f.cluster.Name())
		if err != nil {
			return err
		}
		if row == nil {
			row = &state.File{Row: store.Row{ID: f.cluster.Name()}}
		}
		if row.Trouble == trouble {
			return nil
		}
		f.logger.Error("the configuration file changes nothing", "error", failure)
		row.Trouble = trouble
		tx.Put(row)
		audit.Write(ctx, tx, audit.Event{
			Action: "load-config", Object: "Node " + row.ID, Topic: audit.Alerts,
			Detail: "Nothing was changed: " + trouble,
		})
		return nil
	})
}

// isNode reports whether a node itself is asking. Everybody else has an account or a scope.
func isNode(ctx context.Context) bool {
	who := identity.From(ctx)
	return who.Account == "" && who.Scope == ""
}

func readOnly(ref catalog.Ref, node string) string {
	return fmt.Sprintf("%s comes from the configuration file of node %s, so it is read-only here; "+
		"change it there, or take it out of the file", ref, node)
}

func refuseIfInFile(tx *store.Tx, ref catalog.Ref) error {
	owners, err := state.ReadFileOwners(tx)
	if err != nil {
		return err
	}
	if node := owners[ref]; node != "" {
		return fault.New(fault.Conflict, "%s", readOnly(ref, node))
	}
	return nil
}
