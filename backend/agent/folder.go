package agent

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/base/secret"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/wire"
)

// folder is the files that netplan reads in one folder, by name.
type folder map[string]file

type file struct {
	Content []byte      `json:"content"`
	Mode    fs.FileMode `json:"mode"`
	// Link is where it leads, if it is a symbolic link.
	Link string `json:"link,omitempty"`
}

var ownName = path.Base(wire.HostFilePath)

func folderOf(content string) folder { return folder{ownName: {Content: []byte(content), Mode: 0o600}} }

func readFolder(dir string) (folder, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return folder{}, nil
	}
	found := folder{}
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasSuffix(name, ".yaml") && !strings.HasPrefix(name, ".") && !entry.IsDir() {
			info, errInfo := entry.Info()
			content, errContent := os.ReadFile(filepath.Join(dir, name))
			link, errLink := linkTarget(filepath.Join(dir, name), entry)
			if errInfo != nil || errLink != nil || errContent != nil && link == "" {
				return nil, cmp.Or(errInfo, errLink, errContent)
			}
			found[name] = file{content, info.Mode().Perm(), link}
		}
	}
	return found, err
}

// linkTarget returns where a symbolic link leads, or "" for any other file.
func linkTarget(path string, entry fs.DirEntry) (string, error) {
	if entry.Type()&fs.ModeSymlink == 0 {
		return "", nil
	}
	return os.Readlink(path)
}

// texts returns the contents in the order in which netplan reads them.
func (f folder) texts() (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(f)) {
		texts = append(texts, string(f[name].Content))
	}
	return texts
}

func (f folder) masked() []string {
	texts := f.texts()
	for i, text := range texts {
		texts[i] = netplan.MaskSecrets(strings.ToValidUTF8(text, "?"))
	}
	return texts
}

func (f folder) devices() []netplan.Device { return netplan.Devices(netplan.Merge(f.texts())) }

// digest is the file's own hash when the folder holds Holdfast's file alone.
func (f folder) digest() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if len(f) > 1 || name != ownName {
			fmt.Fprintf(sum, "%q %d\n", name, len(f[name].Content))
		}
		sum.Write(f[name].Content)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// install makes a folder hold these netplan files and no others, durably.
func (f folder) install(dir string) error {
	present, err := readFolder(dir)
	err = errors.Join(err, os.MkdirAll(dir, 0o755))
	for name, wanted := range f {
		target := filepath.Join(dir, name)
		if wanted.Link != "" {
			err = errors.Join(err, os.RemoveAll(target), os.Symlink(wanted.Link, target))
		} else {
			err = errors.Join(err, secret.WriteFile(target, wanted.Content), os.Chmod(target, wanted.Mode))
		}
	}
	for name := range present {
		_, stays := f[name]
		if !stays && err == nil {
			err = os.Remove(filepath.Join(dir, name))
		}
	}
	opened, errOpen := os.Open(dir)
	if errOpen != nil {
		return errors.Join(err, errOpen)
	}
	return errors.Join(err, opened.Sync(), opened.Close())
}
