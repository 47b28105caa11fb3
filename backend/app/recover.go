package app

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"holdfast/backend/access/auth"
	"holdfast/backend/access/credential"
	"holdfast/backend/base/datadir"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/cluster"
	"holdfast/backend/core/store"
	"holdfast/backend/failover/state"
	"holdfast/backend/ops/backup"
)

// Recover makes the stopped node in a data folder a cluster of one, and returns its name.
func Recover(ctx context.Context, dataDir string, logger *slog.Logger) (name string, err error) {
	if _, err := os.Stat(dataDir); err != nil {
		return "", fault.New(fault.NotFound, "there is no data folder %s; name it with --data-dir", dataDir)
	}
	unlock, err := datadir.Dir(dataDir).Lock()
	if err != nil {
		return "", err
	}
	n := &Node{Options: Options{DataDir: dataDir, Logger: logger}, cleanups: []func() error{unlock}}
	err = n.recover(identity.With(ctx, identity.System))
	return n.Node, errors.Join(err, n.Close())
}

func (n *Node) recover(ctx context.Context) error {
	st, err := store.Open(ctx, n.DataDir, n.Logger)
	if err != nil {
		return err
	}
	if err := errors.Join(cluster.PrepareRecovery(ctx, st), st.Close()); err != nil {
		return err
	}
	return n.openState(ctx)
}

// Restored is what has come back from a backup.
type Restored struct {
	Backup backup.Label `json:"backup"`
	// Plans are those that wait to be adopted.
	Plans []string `json:"plans"`
	// MissingSecrets are the local ones that controllers name, and that the backup's node did not hold.
	MissingSecrets []string `json:"missingSecrets"`
}

// Restore makes a cluster of one from a backup, in a folder that is empty or absent.
// After an error the folder is empty again.
func Restore(
	ctx context.Context, file io.Reader, passphrase secret.Value, dataDir string, logger *slog.Logger,
) (restored Restored, err error) {
	dir := datadir.Dir(dataDir)
	unlock, err := dir.Lock()
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if held, err := dir.Contents(); err != nil {
		return restored, err
	} else if len(held) > 0 {
		return restored, fault.New(fault.Conflict,
			"the folder %s is not empty, and restore overwrites nothing; move it away, or choose another --data-dir", dir)
	}
	ctx = identity.With(ctx, identity.System)
	n := &Node{Options: Options{DataDir: dataDir, Logger: logger}}
	restored.Backup, err = backup.Unpack(file, passphrase, dataDir)
	if err == nil {
		err = n.recover(ctx)
	}
	if err == nil {
		err = auth.KeepAdminToken(ctx, n.store)
	}
	if err == nil {
		err = restored.takeStock(ctx, n.store)
	}
	if err = errors.Join(err, n.Close()); err != nil {
		left, errList := dir.Contents()
		err = errors.Join(err, errList)
		for _, name := range left {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dataDir, name)))
		}
	}
	return restored, err
}

func (r *Restored) takeStock(ctx context.Context, st *store.Store) error {
	r.Plans = []string{}
	r.MissingSecrets = []string{}
	var held []string
	err := st.Reader(ctx).DB().Table(state.PlansTable).Order("id").Pluck("id", &r.Plans).Error
	if err != nil {
		return err
	}
	err = st.Local(ctx).Table(credential.Table).Pluck("id", &held).Error
	if err != nil {
		return err
	}
	refs, err := state.CredentialsRefs(st.Reader(ctx))
	if err != nil {
		return err
	}
	for _, text := range refs {
		ref, err := credential.ParseRef(text)
		if err == nil && ref.Provider == credential.Local && !slices.Contains(held, ref.Path) {
			r.MissingSecrets = append(r.MissingSecrets, ref.Path)
			held = append(held, ref.Path)
		}
	}
	return nil
}
