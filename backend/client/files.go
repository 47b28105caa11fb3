package client

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/fault"
	"holdfast/backend/manifest"
)

var manifestEndings = []string{".yaml", ".yml", ".json"}

// ReadFiles reads files, folders with all the manifests below them, and "-" for standard input.
func ReadFiles(paths []string, stdin io.Reader) (files []manifest.File, err error) {
	for _, path := range paths {
		var found []manifest.File
		if found, err = readPath(path, stdin); err != nil {
			if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
				path, err = unreadable.Path, unreadable.Err
			}
			return nil, fault.New(fault.InvalidArgument, "cannot read %s: %v", path, err)
		}
		if len(found) == 0 {
			return nil, fault.New(fault.InvalidArgument, "%s holds no file that ends in %s", path, strings.Join(manifestEndings, ", "))
		}
		files = append(files, found...)
	}
	return files, nil
}

func readPath(path string, stdin io.Reader) (files []manifest.File, err error) {
	if path == "-" {
		content, err := io.ReadAll(stdin)
		return []manifest.File{{Name: "stdin", Content: content}}, err
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		content, err := os.ReadFile(path)
		return []manifest.File{{Name: path, Content: content}}, err
	}
	// The separator makes the walk follow a folder that is a symbolic link.
	root := filepath.Clean(path) + string(filepath.Separator)
	err = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		hidden := name != root && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() || !slices.Contains(manifestEndings, strings.ToLower(filepath.Ext(name))) {
			return nil
		}
		content, err := os.ReadFile(name)
		files = append(files, manifest.File{Name: name, Content: content})
		return err
	})
	return files, err
}
