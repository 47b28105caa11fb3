package backup

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"filippo.io/age"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/store"
)

// Unpack writes a backup's files into a folder. After an error some may be there.
func Unpack(r io.Reader, passphrase secret.Value, dir string) (label Label, err error) {
	plain, archive, label, err := open(r, passphrase)
	if err != nil {
		return label, err
	}
	if label.Only == onlyControlPlane {
		return label, fault.New(fault.InvalidArgument,
			"this backup holds a Controller's database, and no node; give it to holdfast controlplane restore")
	}
	err = extract(archive, dir)
	if err == nil {
		_, err = io.Copy(io.Discard, plain) // the last bytes are what shows that none are missing
	}
	_, local := errors.AsType[*fs.PathError](err)
	if err != nil && !local {
		return label, errDamaged
	}
	return label, err
}

// open returns a backup's plain bytes, and their archive just past the label.
func open(r io.Reader, passphrase secret.Value) (plain io.Reader, archive *tar.Reader, label Label, err error) {
	key, err := age.NewScryptIdentity(passphrase.Reveal())
	if err != nil {
		return nil, nil, label, fault.New(fault.InvalidArgument, "the passphrase is empty")
	}
	key.SetMaxWorkFactor(workFactor + 1) // a running node may be the reader, and a file must not take all its memory
	opened, err := age.Decrypt(r, key)
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return nil, nil, label, fault.New(fault.InvalidArgument, "the passphrase does not open this backup")
	} else if err != nil {
		return nil, nil, label, errNoBackup
	}
	plain, err = gzip.NewReader(opened)
	if err != nil {
		return nil, nil, label, errDamaged
	}
	archive = tar.NewReader(plain)
	label, err = readLabel(archive)
	return plain, archive, label, err
}

var (
	errNoBackup = fault.New(fault.InvalidArgument, "the file is not a Holdfast backup")
	errDamaged  = fault.New(fault.InvalidArgument, "the backup is damaged or cut short; use another copy")
)

func readLabel(archive *tar.Reader) (label Label, _ error) {
	first, err := archive.Next()
	if err != nil || first.Name != labelFile || json.NewDecoder(io.LimitReader(archive, 1<<20)).Decode(&label) != nil {
		return label, errNoBackup
	}
	if label.Layout > layout || store.Supports("", label.Format) != nil {
		return label, fault.New(fault.Refused,
			"the backup is from Holdfast %s, which is newer than this one; restore it with that version or a later one",
			label.Version)
	}
	return label, nil
}

func extract(archive *tar.Reader, dir string) error {
	root, err := os.OpenRoot(dir) // which no name can lead out of
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		member, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := root.MkdirAll(path.Dir(member.Name), 0o700); err != nil {
			return err
		}
		file, err := root.OpenFile(member.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, archive)
		if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
			return err
		}
	}
}
