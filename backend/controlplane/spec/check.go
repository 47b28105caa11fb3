package spec

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/controlplane/images"
	"holdfast/backend/core/catalog"
)

func validate(in *catalog.Incoming[Manifest]) {
	d, m := in.Document, &in.Body
	m.Metadata.Namespace = cmp.Or(strings.TrimSpace(m.Metadata.Namespace), manifest.DefaultNamespace)
	m.Spec.Controller.Image = strings.TrimSpace(m.Spec.Controller.Image)
	checkMetadata(d, m.Metadata)
	m.Spec.Check(d)
}

// Check finds what is wrong with a spec on any node. It passes over a secret that is a mask or names a stored one.
func (s Spec) Check(d Remarks) {
	s.Controller.check(d)
	s.checkPorts(d)
	s.checkPublicURL(d)
	checkURL(d, "spec.console.url", s.Console.URL)
	s.Auth.check(d)
	s.Database.check(d)
	checkAuthority(d, "spec.database.ca", s.Database.CA)
	// The Controller takes any other level for info, except fatal and trace, at which it crashes.
	checkChoice(d, "spec.logLevel", s.LogLevel, "error", "warn", "info", "debug", "silly")
	s.TLS.check(d)
	s.Vault.check(d)
	s.checkVariables(d)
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

func (c Controller) check(d Remarks) {
	switch {
	case c.Image == "":
		d.Problem("spec.controller.image", "is required: the image of the ioFog Controller")
	case !images.IsName(c.Image):
		d.Problem("spec.controller.image", "is not the name of an image; %s", images.NameRule)
	}
}

// IsPort reports whether a number is a TCP port.
func IsPort(number int) bool { return number >= 1 && number <= 65535 }

func (s Spec) checkPorts(d Remarks) {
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

func (s Spec) checkPublicURL(d Remarks) {
	const path, example = "spec.controller.publicUrl", "such as https://controller.example.com:51121"
	public := strings.TrimSpace(s.Controller.PublicURL)
	allowsHTTP := !s.TLS.IsOn() && s.Auth.InsecureAllowHTTP != nil && *s.Auth.InsecureAllowHTTP
	switch {
	case !checkURL(d, path, public):
	case public == "" && s.TLS.endsDevMode():
		d.Problem(path, "is required with spec.tls; give the URL at which others reach the API, %s", example)
	case public == "" && strings.TrimSpace(s.Auth.Mode) == "embedded":
		d.Warn(path, "without it the Controller makes no accounts, and nobody can sign in; give a URL %s", example)
	case s.TLS.endsDevMode() && !allowsHTTP && !strings.HasPrefix(strings.ToLower(public), "https:"):
		d.Problem(path, "must be an https URL with spec.tls, %s", example)
	}
}

// check matters because a Controller that cannot use its vault goes on without it.
func (v Vault) check(d Remarks) {
	provider := strings.ToLower(strings.TrimSpace(v.Provider))
	if v.Enabled != nil && *v.Enabled && provider == "" {
		d.Problem("spec.vault.provider", "is required when spec.vault.enabled is true")
	}
	checkChoice(d, "spec.vault.provider", provider, "hashicorp", "vault", "openbao", "aws", "aws-secrets-manager",
		"azure", "azure-key-vault", "google", "gcp", "google-secret-manager")
	checkURL(d, "spec.vault.hashicorp.address", v.HashiCorp.Address)
	checkURL(d, "spec.vault.azure.url", v.Azure.URL)
}

// longestVariable is Linux's limit on one NAME=value with its closing NUL.
const longestVariable = 128 << 10

// checkVariables refuses what no process can be started with. The engine would
// find that out only after the old container is gone.
func (s Spec) checkVariables(d Remarks) {
	variables := Environment(Identity{}, s, Setting{})
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		value := variables[name]
		if strings.Contains(value, "\x00") || len(name+"="+value) >= longestVariable {
			d.Problem("spec", "the value for %s cannot be an environment variable; keep it under 128 KB, with no NUL character",
				name)
		}
	}
}

// checkURL reports whether a field is blank, or a URL.
func checkURL(d Remarks, path, value string) bool {
	parsed, err := url.Parse(strings.TrimSpace(value))
	if blank(value) || err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" {
		return true
	}
	d.Problem(path, "must be a URL that starts with https:// or http://")
	return false
}

// checkChoice reports whether a field is blank, or one of the choices.
func checkChoice(d Remarks, path, value string, choices ...string) bool {
	value = strings.TrimSpace(value)
	if value == "" || slices.Contains(choices, value) {
		return true
	}
	if nearest := manifest.Nearest(value, choices); nearest != "" {
		d.Problem(path, "the Controller does not know this value; did you mean %s?", nearest)
	} else {
		d.Problem(path, "must be one of %s", strings.Join(choices, ", "))
	}
	return false
}

type numberAt struct {
	path  string
	value *int
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
