package backup

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/audit"
	"holdfast/backend/wire"
)

// onlyControlPlane marks a backup that holds a Controller's database, and nothing of its node.
const onlyControlPlane = "controlplane"

// databaseMember matches the member that holds a Controller's database, in either sort of backup.
const databaseMember = "volumes/data/*/restored.tar"

// ControlPlane is a node's ioFog Controller, as far as backups go.
type ControlPlane interface {
	ExportDatabase(ctx context.Context, node string, take func(name string, content *os.File) error) error
	Restore(ctx context.Context, node, reason string, open func() (io.Reader, time.Time, error)) (*wire.ApplyResult, error)
}

// TakeControlPlane is Take for the database of a node's Controller alone.
func (s *Service) TakeControlPlane(ctx context.Context, node string, passphrase secret.Value) (io.ReadCloser, error) {
	if err := identity.Require(ctx, identity.Admin, "back up the Controller's database"); err != nil {
		return nil, err
	}
	if err := CheckPassphrase(passphrase); err != nil {
		return nil, err
	}
	if !s.taking.TryLock() {
		return nil, s.errTaking()
	}
	defer s.taking.Unlock()
	label := s.newLabel()
	label.Only = onlyControlPlane
	database := func(ctx context.Context, take func(string, *os.File) error) error {
		return s.config.ControlPlane.ExportDatabase(ctx, node, take)
	}
	whole, err := s.finished(func(w io.Writer) error { return pack(ctx, w, passphrase, label, []Source{database}) })
	if err == nil {
		s.config.Trail.Spool(ctx, audit.Done,
			audit.Event{Action: "backup", Object: "Node " + label.Node, Detail: "It holds the Controller's database alone."})
	}
	return whole, err
}

// RestoreControlPlane gives a node's Controller the database in a backup of a Controller, or of a whole node.
func (s *Service) RestoreControlPlane(
	ctx context.Context, node, reason string, upload func() (file io.Reader, passphrase secret.Value, _ error),
) (*wire.ApplyResult, error) {
	return s.config.ControlPlane.Restore(ctx, node, reason, func() (io.Reader, time.Time, error) {
		file, passphrase, err := upload()
		if err != nil {
			return nil, time.Time{}, err
		}
		_, archive, label, err := open(file, passphrase)
		for err == nil {
			member, errNext := archive.Next()
			if errors.Is(errNext, io.EOF) {
				err = fault.New(fault.InvalidArgument, "the backup holds no database of a Controller")
			} else if errNext != nil {
				err = errDamaged
			} else if found, _ := path.Match(databaseMember, member.Name); found { // the pattern is valid
				return wholeReader{archive}, label.Time, nil
			}
		}
		return nil, time.Time{}, err
	})
}

// wholeReader says what it means when a backup cannot be read to its end.
type wholeReader struct{ io.Reader }

func (r wholeReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if _, local := errors.AsType[*fs.PathError](err); err != nil && !local && !errors.Is(err, io.EOF) {
		err = errDamaged
	}
	return n, err
}
