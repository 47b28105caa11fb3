// Package backup writes all that a node holds to one encrypted file, and reads that back into a data folder.
//
// The file is a gzipped tar archive, encrypted with age under a passphrase. Its first
// member is a Label, and the others are named by their places in the data folder.
package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"filippo.io/age"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/core/store"
	"holdfast/backend/wire"
)

// layout rises when the archive's members change in a way that an older version would misread.
const layout = 1

const labelFile = "backup.json"

// Label says what a backup is of. Its JSON names are a stored format.
type Label struct {
	Layout int `json:"layout"`
	// Format is the cluster's.
	Format  uint64    `json:"format"`
	Version string    `json:"version"`
	Node    string    `json:"node"`
	Time    time.Time `json:"time"`
	// Only is set for a backup of less than a whole node.
	Only string `json:"only,omitempty"`
}

// Source passes on files, each under its path in the data folder.
type Source func(ctx context.Context, take func(name string, content *os.File) error) error

// Config is what the service stands on.
type Config struct {
	Node, Version string
	Store         *store.Store
	Trail         *audit.Trail
	// Volumes gives the ControlPlane's data.
	Volumes      Source
	ControlPlane ControlPlane
	// Schedule is nil for a node that takes no backups by itself.
	Schedule *Schedule
	Logger   *slog.Logger
}

// Service takes this node's backups, one at a time.
type Service struct {
	config Config
	taking sync.Mutex
	// failure says why the last scheduled backup failed.
	failure atomic.Value
}

// NewService returns the service.
func NewService(config Config) *Service { return &Service{config: config} }

const (
	shortestPassphrase = 12
	// workFactor makes each guess at the passphrase cost 128 MB.
	workFactor = 17
	// lastSetting holds the time of this node's latest backup.
	lastSetting = "last-backup"
)

// Take returns a finished backup, which the caller must close. It needs no quorum.
func (s *Service) Take(ctx context.Context, terms wire.BackupTerms) (whole io.ReadCloser, err error) {
	if err := identity.Require(ctx, identity.Admin, "take a backup"); err != nil {
		return nil, err
	}
	err = s.write(ctx, terms, func(pack func(io.Writer) error) (err error) {
		whole, err = s.finished(pack)
		return err
	})
	return whole, err
}

// finished has a backup whole on disk before any of it is sent, so that a failure can still be told as one.
func (s *Service) finished(pack func(io.Writer) error) (whole io.ReadCloser, err error) {
	err = s.config.Store.WithScratchFile(func(scratch *os.File) (err error) {
		err = pack(scratch)
		if err == nil {
			whole, err = os.Open(scratch.Name())
		}
		return err
	})
	return whole, err
}

// CheckPassphrase refuses one that is too short.
func CheckPassphrase(passphrase secret.Value) error {
	if utf8.RuneCountInString(passphrase.Reveal()) < shortestPassphrase {
		return fault.New(fault.InvalidArgument,
			"the passphrase guards every secret, so give one of %d characters or more", shortestPassphrase)
	}
	return nil
}

func (s *Service) errTaking() error {
	return fault.New(fault.Conflict, "node %s is taking another backup; try again when that is done", s.config.Node)
}

// write has save pack a backup and put it somewhere, and then records it.
func (s *Service) write(ctx context.Context, terms wire.BackupTerms, save func(func(io.Writer) error) error) error {
	if err := CheckPassphrase(terms.Passphrase); err != nil {
		return err
	}
	if !s.taking.TryLock() {
		return s.errTaking()
	}
	defer s.taking.Unlock()
	label := s.newLabel()
	sources := []Source{s.config.Store.Export}
	if !terms.WithoutVolumes {
		sources = append(sources, s.config.Volumes)
	}
	if err := save(func(w io.Writer) error { return pack(ctx, w, terms.Passphrase, label, sources) }); err != nil {
		return err
	}
	s.config.Trail.Spool(ctx, audit.Done, audit.Event{
		Action: "backup",
		Object: "Node " + label.Node,
		Detail: "It holds the cluster's key, under a passphrase.",
	})
	_ = s.config.Store.SetSetting(ctx, lastSetting, label.Time.Format(time.RFC3339)) // the backup is good without it
	return nil
}

func (s *Service) newLabel() Label {
	return Label{
		Layout:  layout,
		Format:  s.config.Store.Format(),
		Version: s.config.Version,
		Node:    s.config.Node,
		Time:    time.Now().UTC().Truncate(time.Second),
	}
}

// Last returns when this node last took a backup, or the zero time.
func (s *Service) Last(ctx context.Context) (time.Time, error) {
	text, err := s.config.Store.Setting(ctx, lastSetting)
	if text == "" {
		return time.Time{}, err
	}
	return time.Parse(time.RFC3339, text)
}

func pack(ctx context.Context, w io.Writer, passphrase secret.Value, label Label, sources []Source) error {
	recipient, err := age.NewScryptRecipient(passphrase.Reveal())
	if err != nil {
		return err
	}
	recipient.SetWorkFactor(workFactor)
	sealed, err := age.Encrypt(w, recipient)
	if err != nil {
		return err
	}
	compressed, _ := gzip.NewWriterLevel(sealed, gzip.BestSpeed) // a valid level
	archive := tar.NewWriter(compressed)
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: label.Time}); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return errors.Join(err, ctx.Err())
	}
	text, _ := json.Marshal(label) // of plain fields
	if err := add(labelFile, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	for _, source := range sources {
		if err := source(ctx, func(name string, content *os.File) error {
			info, err := content.Stat()
			if err != nil {
				return err
			}
			return add(name, info.Size(), io.NewSectionReader(content, 0, info.Size()))
		}); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close(), sealed.Close())
}
