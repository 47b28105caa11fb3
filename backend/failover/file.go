package failover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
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
)

// fileRow is what a node's `serve --config` held when the node last proposed it.
type fileRow struct {
	store.Row
	Fingerprint string
	Entries     []catalog.Ref `gorm:"serializer:json"`
	// Trouble says why what the file holds now is not in force.
	Trouble string
}

func (fileRow) TableName() string { return FilesTable }

// readFiled returns, for each entry that is in a file, the node whose file that is.
func readFiled(r store.Reader) (map[catalog.Ref]string, error) {
	files, err := store.Select[fileRow](r, nil)
	filed := map[catalog.Ref]string{}
	for _, file := range files {
		for _, ref := range file.Entries {
			filed[ref] = file.ID
		}
	}
	return filed, err
}

func readOnly(ref catalog.Ref, node string) string {
	return fmt.Sprintf("%s comes from the configuration file of node %s, so it is read-only here; change it there, or take it out of the file", ref, node)
}

func refuseIfFiled(tx *store.Tx, ref catalog.Ref) error {
	filed, err := readFiled(tx)
	if node := filed[ref]; node != "" {
		return fault.New(fault.Conflict, "%s", readOnly(ref, node))
	}
	return err
}

// isNode reports whether a node itself is asking. Everybody else has an account or a scope.
func isNode(ctx context.Context) bool {
	who := identity.From(ctx)
	return who.Account == "" && who.Scope == ""
}

// ForgetNode passes the entries of a removed node's file to the API.
func ForgetNode(tx *store.Tx, node string) { tx.Delete(&fileRow{Row: store.Row{ID: node}}) }

// fileLoader proposes this node's file whenever that differs from the one that it last proposed.
type fileLoader struct {
	*Service
	task reconcile.Task

	mu sync.Mutex
	// waiting is the file as it was last read, until it is in force or has been found bad.
	waiting *configFile
}

type configFile struct {
	manifest.File
	row fileRow
	// err is set if the file is bad by itself.
	err error
}

func newFileLoader(s *Service) *fileLoader {
	l := &fileLoader{Service: s}
	l.task = s.runOn("config", l.pass, cluster.Weather)
	return l
}

// LoadFile is for a node's start. A file that is wrong is an error. One that only has to wait, for quorum or for a controller, is tried again later.
func (s *Service) LoadFile(ctx context.Context) error {
	file := s.readFile()
	if file.err != nil {
		return file.err
	}
	if s.cluster.HasQuorum() {
		if err := s.file.propose(ctx, file); err == nil || !mayPass(err) {
			return err
		}
	}
	s.file.offer(file)
	return nil
}

// ReloadFile reads the file again. A bad one changes nothing, and raises an attention item.
func (s *Service) ReloadFile() {
	if s.config.File == "" {
		s.config.Logger.Info("there is nothing to reload, as the node runs without --config")
		return
	}
	s.file.offer(s.readFile())
}

func (l *fileLoader) offer(file *configFile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = file
	l.task.Wake()
}

func (s *Service) readFile() *configFile {
	file := &configFile{File: manifest.File{Name: s.config.File}, row: fileRow{Row: store.Row{ID: s.cluster.Name()}}}
	if file.Name == "" {
		return file
	}
	var err error
	if file.Content, err = os.ReadFile(file.Name); err != nil {
		file.err = fault.New(fault.InvalidArgument, "--config: %v", err)
		return file
	}
	documents, problems := manifest.Read(file.File)
	read, prints := readEntries(documents), []string{}
	for _, document := range documents {
		if !slices.Contains(applier{}.Kinds(), document.Kind) {
			document.Problem("kind", "a configuration file holds controllers and availability_plans; apply other kinds with `holdfast apply`")
		}
		problems = append(problems, document.Problems...)
	}
	if len(documents)+len(problems) == 0 {
		problems = append(problems, fault.Problem{File: file.Name, Message: "it is empty; for no entries, write `availability_plans: []`"})
	}
	for _, entry := range read.controllers {
		file.row.Entries, prints = append(file.row.Entries, controllerRef(entry.config.ID)), append(prints, entry.category+fingerprint(entry.config))
	}
	for _, entry := range read.plans {
		file.row.Entries, prints = append(file.row.Entries, planRef(entry.config.ID)), append(prints, fingerprint(entry.config))
	}
	file.row.Fingerprint, file.err = fingerprint(slices.Sorted(slices.Values(prints))), fault.Invalid(problems)
	return file
}

// mayPass reports whether trying the same file again could work.
func mayPass(err error) bool {
	public := fault.Public(err)
	return public.Code != fault.InvalidArgument ||
		len(public.Problems) > 0 && !slices.ContainsFunc(public.Problems, func(p fault.Problem) bool { return !strings.HasSuffix(p.Message, mustAnswer) })
}

func (l *fileLoader) pass(ctx context.Context) (reconcile.Result, error) {
	l.mu.Lock()
	file := l.waiting
	l.mu.Unlock()
	if file == nil || !l.cluster.HasQuorum() {
		return reconcile.Done, nil
	}
	if failure := cmp.Or(file.err, l.propose(ctx, file)); failure != nil {
		if err := l.noteTrouble(ctx, failure); err != nil || mayPass(failure) {
			return reconcile.After(2 * time.Second), err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting == file {
		l.waiting = nil
	}
	return reconcile.Done, nil
}

func (l *fileLoader) propose(ctx context.Context, file *configFile) error {
	if file.err != nil {
		return file.err
	}
	err := l.cluster.CatchUp(ctx)
	last, errLast := store.Get[fileRow](l.store.Reader(ctx), file.row.ID)
	switch err = cmp.Or(err, errLast); {
	case err != nil, last == nil && file.Name == "", last != nil && last.Trouble == "" && last.Fingerprint == file.row.Fingerprint:
		return err
	case file.Name != "" && (last == nil || last.Fingerprint != file.row.Fingerprint):
		asNode := identity.With(ctx, identity.Identity{Name: "config@" + file.row.ID, Role: identity.Admin, Kind: identity.Service})
		result, err := l.config.Catalog.Apply(asNode, []manifest.File{file.File}, catalog.Options{})
		if err != nil {
			return err
		}
		for _, warning := range result.Warnings {
			l.config.Logger.Warn(warning.String())
		}
		if result.Approval != "" {
			l.config.Logger.Warn("the configuration file takes a second person", "request", result.Approval)
		} else {
			l.config.Logger.Info("the configuration file is in force", "fingerprint", file.row.Fingerprint)
		}
	}
	return l.store.Update(ctx, func(tx *store.Tx) error {
		if row := file.row; file.Name == "" {
			tx.Delete(&row)
		} else {
			tx.Put(&row)
		}
		return nil
	})
}

func (l *fileLoader) noteTrouble(ctx context.Context, failure error) error {
	trouble := fault.Public(failure).Message
	if public, _ := errors.AsType[*fault.Error](failure); public != nil && len(public.Problems) > 0 {
		trouble = public.Problems[0].String()
	}
	return l.store.Update(ctx, func(tx *store.Tx) error {
		row, err := store.Get[fileRow](tx, l.cluster.Name())
		if row = cmp.Or(row, &fileRow{Row: store.Row{ID: l.cluster.Name()}}); row.Trouble != trouble {
			l.config.Logger.Error("the configuration file changes nothing", "error", failure)
			row.Trouble = trouble
			tx.Put(row)
			audit.Write(ctx, tx, audit.Event{Action: "load-config", Object: "Node " + row.ID, Detail: "Nothing was changed: " + trouble, Topic: audit.Alerts})
		}
		return err
	})
}
