package secret

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// WriteFile replaces path with a file that only its owner can read.
// After a crash the file is either the old one or the whole new one.
func WriteFile(path string, content []byte) error {
	return WriteFileWith(path, func(w io.Writer) error { _, err := w.Write(content); return err })
}

// WriteFileWith is WriteFile for content of any size.
func WriteFileWith(path string, write func(io.Writer) error) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	err = errors.Join(write(temporary), temporary.Sync(), temporary.Close())
	if err == nil {
		err = os.Rename(temporary.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(temporary.Name()))
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
