package spec

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
)

// The files in the folder at tls.path.
const (
	certFile = "tls.crt"
	keyFile  = "tls.key"
	caFile   = "ca.crt"
)

// TLS gives the Controller its certificate, from a folder on the node or inline.
type TLS struct {
	Path   string     `json:"path,omitzero"`
	Base64 *InlineTLS `json:"base64,omitzero"`
}

// InlineTLS holds PEM files, each in base64.
type InlineTLS struct {
	Cert secret.Value `json:"cert,omitzero"`
	Key  secret.Value `json:"key,omitzero"`
	CA   secret.Value `json:"ca,omitzero"`
}

// Folder returns the folder at tls.path, or "".
func (t TLS) Folder() string { return strings.TrimSpace(t.Path) }

func (t TLS) isInline() bool {
	return t.Base64 != nil && !blank(t.Base64.Cert.Reveal()+t.Base64.Key.Reveal()+t.Base64.CA.Reveal())
}

// IsOn reports whether the Controller serves TLS.
func (t TLS) IsOn() bool { return t.Folder() != "" || t.isInline() }

// Certificate returns the certificate's PEM file, or nil if there is none that the node can read.
func (t TLS) Certificate() []byte {
	var file []byte
	var err error
	switch {
	case t.Folder() != "":
		file, err = os.ReadFile(filepath.Join(t.Folder(), certFile))
	case t.isInline():
		file, err = base64.StdEncoding.DecodeString(strings.TrimSpace(t.Base64.Cert.Reveal()))
	}
	if err != nil {
		return nil
	}
	return file
}

func (t TLS) check(d *manifest.Document) {
	inline := t.isInline()
	folder := t.Folder()
	switch {
	case folder != "" && inline:
		d.Problem("spec.tls", "path and base64 exclude each other; keep one")
	case inline:
		t.Base64.check(d)
	case folder == "":
	case !filepath.IsAbs(folder) || slices.Contains(strings.Split(filepath.ToSlash(folder), "/"), ".."):
		d.Problem("spec.tls.path", "must be an absolute path with no .. in it")
	case filepath.Clean(folder) == "/":
		d.Problem("spec.tls.path", "would show the whole node to the container; give the certificate a folder of its own")
	}
}

func (i InlineTLS) check(d *manifest.Document) {
	if blank(i.Cert.Reveal()) {
		d.Problem("spec.tls.base64.cert", "is required: the certificate's PEM file in base64")
	}
	if blank(i.Key.Reveal()) {
		d.Problem("spec.tls.base64.key", "is required: the key's PEM file in base64")
	}
	checkBase64(d, "spec.tls.base64.cert", i.Cert)
	checkBase64(d, "spec.tls.base64.key", i.Key)
	checkBase64(d, "spec.tls.base64.ca", i.CA)
}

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
