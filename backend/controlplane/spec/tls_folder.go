package spec

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The files in the folder at tls.path.
const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
)

// InspectFolder checks this node's folder at tls.path, if there is one, and reports whether it
// holds a CA file. It opens no file: the key may well be for the container's user alone.
func (t TLS) InspectFolder() (hasCA bool, err error) {
	if t.Folder() == "" {
		return false, nil
	}
	for _, name := range []string{certFile, keyFile} {
		info, err := os.Stat(filepath.Join(t.Folder(), name))
		switch {
		case errors.Is(err, fs.ErrPermission):
			return false, fmt.Errorf("the node's user may not look into %s; let it enter the folder", t.Folder())
		case err != nil || info.IsDir():
			return false, fmt.Errorf("the node has no file %s; put %s and %s in that folder", filepath.Join(t.Folder(), name),
				certFile, keyFile)
		}
	}
	info, err := os.Stat(filepath.Join(t.Folder(), caFile))
	return err == nil && !info.IsDir(), nil
}

// CheckFolder checks the files at tls.path, as far as the node may read them. ImageUser is the image's USER, or "".
func (t TLS) CheckFolder(r Remarks, imageUser string) {
	const field = "spec.tls.path"
	if t.Folder() == "" {
		return
	}
	if _, err := t.InspectFolder(); err != nil {
		r.Problem(field, "%v", err)
		return
	}
	read := func(name string) []byte {
		path := filepath.Join(t.Folder(), name)
		if isClosedTo(path, imageUser) {
			r.Problem(field, "the image runs as user %s, who may not read %s; give it to that user with chown", imageUser, path)
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return nil
		}
		return content
	}
	checkPair(r, place{field, certFile + " "}, place{field, keyFile + " "}, read(certFile), read(keyFile))
	if authority := read(caFile); authority != nil && firstCertificate(authority) == nil {
		r.Problem(field, "%s %s", caFile, noCertificate)
	}
}

// isClosedTo reports that a container's user surely cannot read a file: only its owner may, who is root or the node's
// user. Any other owner may be that user, under another number if the engine maps them.
func isClosedTo(path, imageUser string) bool {
	number, _, _ := strings.Cut(imageUser, ":")
	user, errUser := strconv.Atoi(number)
	info, err := os.Stat(path)
	if errUser != nil || user == 0 || err != nil || info.Mode().Perm()&0o044 != 0 {
		return false
	}
	header, err := tar.FileInfoHeader(info, "") // which knows each system's way to a file's owner
	return err == nil && header.Uid != user && (header.Uid == 0 || header.Uid == os.Getuid())
}
