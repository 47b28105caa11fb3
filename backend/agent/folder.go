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

// folder is netplan files by name. For a whole host, the name of one that is not in /etc/netplan starts with its place.
type folder map[string]file

type file struct {
	Content []byte      `json:"content"`
	Mode    fs.FileMode `json:"mode"`
	// Link is where it leads, if it is a symbolic link.
	Link string `json:"link,omitempty"`
}

var ownName = path.Base(wire.HostFilePath)

// The places that netplan reads. Of files with one name, it takes that in /run, else that in /etc, else that in /lib.
const (
	etcFolder = "etc/netplan"
	inRun     = "run/"
	inLib     = "lib/"
)

// cover is the content of a file in /etc/netplan that is there only to hide one in /lib/netplan, which a package owns.
const cover = "# Holdfast's agent wrote this, so that netplan leaves out the file of this name in /lib/netplan.\n"

// readHost returns the files in all the places that netplan reads.
func readHost(root string) (folder, error) {
	all, err := readFolder(filepath.Join(root, etcFolder))
	if err != nil {
		return nil, err
	}
	for _, place := range []string{inRun, inLib} {
		found, err := readFolder(filepath.Join(root, place, "netplan"))
		if err != nil {
			return nil, err
		}
		for name, one := range found {
			all[place+name] = one
		}
	}
	return all, nil
}

// in returns the files of one place by their own names. The place of /etc/netplan is "".
func (f folder) in(place string) folder {
	files := folder{}
	for name, one := range f {
		if dir, base := path.Split(name); dir == place {
			files[base] = one
		}
	}
	return files
}

// read returns by their own names the files that count, which are those that no other hides.
func (f folder) read() folder {
	files := f.in(inLib)
	maps.Copy(files, f.in(""))
	maps.Copy(files, f.in(inRun))
	maps.DeleteFunc(files, func(_ string, one file) bool { return string(one.Content) == cover })
	return files
}

// replacedBy returns the files with which netplan reads only Holdfast's on this host.
func (f folder) replacedBy(content string) folder {
	wanted := folder{}
	for name := range f.in(inLib) {
		wanted[name] = file{Content: []byte(cover), Mode: 0o600}
	}
	wanted[ownName] = file{Content: []byte(content), Mode: 0o600}
	return wanted
}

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
	files := f.read()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		texts = append(texts, string(files[name].Content))
	}
	return texts
}

func (f folder) masked() []string {
	texts := f.texts()
	for i, text := range texts {
		texts[i] = netplan.MaskFile(strings.ToValidUTF8(text, "?"))
	}
	return texts
}

func (f folder) devices() []netplan.Device { return netplan.Devices(netplan.Merge(f.texts())) }

// digest is the file's own hash when netplan reads Holdfast's file alone.
func (f folder) digest() string {
	sum := sha256.New()
	f = f.read()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if len(f) > 1 || name != ownName {
			fmt.Fprintf(sum, "%q %d\n", name, len(f[name].Content))
		}
		sum.Write(f[name].Content)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// installOnHost moves a host from one set of files to another. It leaves /lib as it is, and in /run it touches only the
// files of the two sets, since a journal of the first release does not say what was there.
func (f folder) installOnHost(root string, from folder) error {
	err := f.in("").install(filepath.Join(root, etcFolder))
	if len(f.in(inRun))+len(from.in(inRun)) == 0 {
		return err
	}
	dir := filepath.Join(root, inRun, "netplan")
	wanted, errRead := readFolder(dir)
	if errRead != nil {
		return errors.Join(err, errRead)
	}
	for name := range from.in(inRun) {
		delete(wanted, name)
	}
	maps.Copy(wanted, f.in(inRun))
	return errors.Join(err, wanted.install(dir))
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
