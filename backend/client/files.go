package client

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/manifest"
)

var manifestEndings = []string{".yaml", ".yml", ".json"}

var errTooLarge = fault.New(fault.InvalidArgument, manifest.TooLarge)

// ReadFiles reads files, folders with all the manifests below them, and "-" for standard input.
// It stops as soon as they come to more than a node takes.
func ReadFiles(paths []string, stdin io.Reader) ([]manifest.File, error) {
	g := gatherer{left: manifest.LargestInput}
	for _, path := range paths {
		before := len(g.files)
		err := g.readPath(path, stdin)
		switch {
		case errors.Is(err, errTooLarge):
			return nil, err
		case err != nil:
			if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
				path = unreadable.Path
				err = unreadable.Err
			}
			return nil, fault.New(fault.InvalidArgument, "cannot read %s: %v", path, err)
		case len(g.files) == before:
			return nil, fault.New(fault.InvalidArgument, "%s holds no file that ends in %s", path,
				strings.Join(manifestEndings, ", "))
		}
	}
	return g.files, nil
}

type gatherer struct {
	files []manifest.File
	// left is how many more bytes they may take.
	left int64
}

func (g *gatherer) readPath(path string, stdin io.Reader) error {
	if path == "-" {
		return g.read("stdin", stdin)
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return g.readFile(path)
	}
	// The separator makes the walk follow a folder that is a symbolic link.
	root := filepath.Clean(path) + string(filepath.Separator)
	return filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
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
		return g.readFile(name)
	})
}

func (g *gatherer) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return g.read(name, file)
}

func (g *gatherer) read(name string, source io.Reader) error {
	content, err := io.ReadAll(io.LimitReader(source, g.left+1))
	g.left -= int64(len(content))
	if g.left < 0 {
		return errTooLarge
	}
	g.files = append(g.files, manifest.File{Name: name, Content: content})
	return err
}
