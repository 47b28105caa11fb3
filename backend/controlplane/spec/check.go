package spec

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
)

func validate(in *catalog.Incoming[Manifest]) {
	d, m := in.Document, &in.Body
	m.Metadata.Namespace = cmp.Or(strings.TrimSpace(m.Metadata.Namespace), manifest.DefaultNamespace)
	m.Spec.Controller.Image = strings.TrimSpace(m.Spec.Controller.Image)
	checkMetadata(d, m.Metadata)
	m.Spec.Controller.check(d)
	m.Spec.checkPorts(d)
	m.Spec.Auth.check(d)
	m.Spec.TLS.check(d)
	m.Spec.checkVariables(d)
}

func checkMetadata(d *manifest.Document, metadata manifest.Metadata) {
	if !manifest.IsDNSLabel(metadata.Name) {
		d.Problem("metadata.name", "must be a name of %s", manifest.DNSLabelRule)
	}
	if !manifest.IsDNSLabel(metadata.Namespace) {
		d.Problem("metadata.namespace", "must be a name of %s", manifest.DNSLabelRule)
	}
	if len(metadata.Labels) > 0 {
		d.Problem("metadata.labels",
			"a ControlPlane takes no labels; remove them, since Holdfast labels the container itself")
	}
	if len(metadata.Annotations) > 0 {
		d.Problem("metadata.annotations", "a ControlPlane takes no annotations; make them comments")
	}
}

func (c Controller) check(d *manifest.Document) {
	switch {
	case c.Image == "":
		d.Problem("spec.controller.image", "is required: the image of the ioFog Controller")
	case !images.IsName(c.Image):
		d.Problem("spec.controller.image", "is not the name of an image; %s", images.NameRule)
	}
}

// IsPort reports whether a number is a TCP port.
func IsPort(number int) bool { return number >= 1 && number <= 65535 }

func (s Spec) checkPorts(d *manifest.Document) {
	for _, port := range []numberAt{
		{"spec.controller.port", s.Controller.Port},
		{"spec.console.port", s.Console.Port},
		{"spec.database.port", s.Database.Port},
	} {
		if port.value != nil && !IsPort(*port.value) {
			d.Problem(port.path, "must be a port from 1 to 65535")
		}
	}
	if s.APIPort() == s.ConsolePort() {
		path := "spec.console.port"
		if s.Console.Port == nil {
			path = "spec.controller.port"
		}
		d.Problem(path, "the API and the console cannot both listen on port %d; move one", s.APIPort())
	}
}

// longestVariable is Linux's limit on one NAME=value with its closing NUL.
const longestVariable = 128 << 10

// checkVariables refuses what no process can be started with. The engine would
// find that out only after the old container is gone.
func (s Spec) checkVariables(d *manifest.Document) {
	variables := Environment(Identity{}, s, false)
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if strings.Contains(value, "\x00") || len(name+"="+value) >= longestVariable {
			d.Problem("spec", "the value for %s cannot be an environment variable; keep it under 128 KB, with no NUL character",
				name)
		}
	}
}

func checkBase64(d *manifest.Document, path string, value secret.Value) {
	if _, err := base64.StdEncoding.DecodeString(strings.TrimSpace(value.Reveal())); err != nil && !value.IsMasked() {
		d.Problem(path, "is not base64; encode the PEM file with base64 -w0")
	}
}

type numberAt struct {
	path  string
	value *int
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
