package spec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"holdfast/backend/base/secret"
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

// endsDevMode reports whether the Controller runs as in production, which even an empty base64 block has it do.
func (t TLS) endsDevMode() bool { return t.Folder() != "" || t.Base64 != nil }

// Certificate returns the certificate's PEM file, or nil if there is none that the node can read.
func (t TLS) Certificate() []byte {
	var file []byte
	var err error
	switch {
	case t.Folder() != "":
		file, err = os.ReadFile(filepath.Join(t.Folder(), certFile))
	case t.isInline():
		file, err = pemOf(t.Base64.Cert)
	}
	if err != nil {
		return nil
	}
	return file
}

func (t TLS) check(d Remarks) {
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

func (i InlineTLS) check(d Remarks) {
	if blank(i.Cert.Reveal()) {
		d.Problem("spec.tls.base64.cert", "is required: the certificate's PEM file in base64")
	}
	if blank(i.Key.Reveal()) {
		d.Problem("spec.tls.base64.key", "is required: the key's PEM file in base64")
	}
	certAt, keyAt := place{path: "spec.tls.base64.cert"}, place{path: "spec.tls.base64.key"}
	checkPair(d, certAt, keyAt, readPEM(d, certAt.path, i.Cert), readPEM(d, keyAt.path, i.Key))
	checkAuthority(d, "spec.tls.base64.ca", i.CA)
}
