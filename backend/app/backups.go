package app

import (
	"context"
	"os"
	"strings"
	"time"

	"holdfast/backend/base/reconcile"
	"holdfast/backend/base/secret"
	"holdfast/backend/base/text"
	"holdfast/backend/ops/backup"
)

// BackupOptions say how a node takes its own backups. Without a folder it takes none.
type BackupOptions struct {
	Folder, PassphraseFile string
	Every                  time.Duration
	Keep                   int
}

// The defaults of BackupOptions.
const (
	BackupEvery = 24 * time.Hour
	BackupsKept = 7
)

func (o BackupOptions) check() error {
	isScheduled := o.PassphraseFile != "" || o.Every != 0 && o.Every != BackupEvery || o.Keep != 0 && o.Keep != BackupsKept
	switch {
	case o.Folder == "" && isScheduled:
		return badFlag("--backup-dir", "is missing, and the other --backup flags need it")
	case o.Folder == "":
		return nil
	case o.PassphraseFile == "":
		return badFlag("--backup-passphrase-file", "is missing")
	case o.Every < time.Second:
		return badFlag("--backup-every", "takes a second or more")
	case o.Keep < 1:
		return badFlag("--backup-keep", "takes 1 or more")
	}
	// The folder is not checked: a node must start, and guard its site, while a file server is away.
	_, err := o.passphrase()
	return err
}

// passphrase reads the file as `holdfast restore` will.
func (o BackupOptions) passphrase() (secret.Value, error) {
	content, err := os.ReadFile(o.PassphraseFile)
	if err != nil {
		// Not the path, which may be the secret itself.
		return secret.Value{}, badFlag("--backup-passphrase-file", "cannot be read")
	}
	line, _, _ := strings.Cut(string(text.Decode(content)), "\n")
	passphrase := secret.New(strings.TrimRight(line, "\r"))
	return passphrase, backup.CheckPassphrase(passphrase)
}

func (n *Node) wireBackups(queue *reconcile.Queue) {
	config := backup.Config{
		Node:    n.Node,
		Version: Version(),
		Store:   n.store,
		Trail:   n.services.Audit,
		Logger:  n.Logger,
		Volumes: n.services.ControlPlane.Container.Export,

		ControlPlane: n.services.ControlPlane,
	}
	if o := n.Backups; o.Folder != "" {
		config.Schedule = &backup.Schedule{Folder: o.Folder, Every: o.Every, Keep: o.Keep, Passphrase: o.passphrase}
	}
	n.services.Backups = backup.NewService(config)
	if config.Schedule != nil {
		queue.RegisterTask("backups", nil, n.services.Backups.KeepSchedule)
	}
	queue.RegisterTask("migration-copies", nil, func(context.Context) (reconcile.Result, error) {
		return reconcile.Done, n.store.TrimMigrationCopies(time.Now())
	})
}
