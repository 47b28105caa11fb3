package agent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// copiesKept bounds the state folder.
const copiesKept = 20

// keepCopy saves files that are not Holdfast's, for whoever wants them later.
func (a *Agent) keepCopy(j *journal, found folder) error {
	if len(found) == 0 || found.digest() == j.Applied {
		return nil
	}
	copies := folder{}
	for name, original := range found {
		copies[strings.ReplaceAll(name, "/", "-")] = file{Content: original.Content, Mode: 0o600}
	}
	dir := filepath.Join(a.StateDir, "replaced")
	if err := trimCopies(dir, found.digest()[:12]); err != nil {
		a.Logger.Warn("cannot remove old copies", "error", err)
	}
	return copies.install(filepath.Join(dir, found.digest()[:12]))
}

// trimCopies makes room for the next. The oldest stays, as it is what the host had before Holdfast.
func trimCopies(dir, next string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var copies []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.IsDir() && info.Name() != next {
			copies = append(copies, info)
		}
	}
	slices.SortFunc(copies, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for i := 1; i <= len(copies)+1-copiesKept; i++ {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, copies[i].Name())))
	}
	return err
}
