package spec

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Layout is how an image has the Controller installed.
type Layout struct {
	// DataFolder is where the Controller keeps its SQLite database.
	DataFolder string
	// Before38 is set for a Controller that signs in through Keycloak alone, and has older names for some variables.
	Before38 bool
}

const (
	defaultInstallation = "/home/runner/.npm-global/lib/node_modules/controller"
	dataFolderName      = "sqlite_files"
)

var serverScript = regexp.MustCompile(`(/[^\s'"]+)/src/server\.js`)

// LayoutOf reads the layout from an image's command. It takes an image that it cannot place for one of 3.8.
func LayoutOf(command []string) Layout {
	installation := defaultInstallation
	if match := serverScript.FindStringSubmatch(strings.Join(command, " ")); match != nil {
		installation = match[1]
	}
	return Layout{
		DataFolder: installation + "/src/data/" + dataFolderName + "/",
		Before38:   path.Base(installation) == "iofogcontroller",
	}
}

// DataFolderAmong returns the folder of a Controller's database if that is among some files, and else "".
func DataFolderAmong(files []string) string {
	for _, file := range files {
		if folder := path.Dir(file); IsDatabaseFile(file) && path.Base(folder) == dataFolderName {
			return folder + "/"
		}
	}
	return ""
}

// IsDatabaseFile reports whether a file has the name of a Controller's database.
func IsDatabaseFile(name string) bool { return path.Ext(name) == ".sqlite" }

// namesBefore38 gives the names under which an older Controller reads some variables.
var namesBefore38 = map[string]string{
	"CONSOLE_PORT":                 "VIEWER_PORT",
	"CONSOLE_URL":                  "VIEWER_URL",
	"OIDC_CONSOLE_CLIENT_ID":       "KC_VIEWER_CLIENT",
	"TLS_PATH_CERT":                "SSL_PATH_CERT",
	"TLS_PATH_KEY":                 "SSL_PATH_KEY",
	"TLS_PATH_INTERMEDIATE_CERT":   "SSL_PATH_INTERMEDIATE_CERT",
	"TLS_BASE64_CERT":              "SSL_BASE64_CERT",
	"TLS_BASE64_KEY":               "SSL_BASE64_KEY",
	"TLS_BASE64_INTERMEDIATE_CERT": "SSL_BASE64_INTERMEDIATE_CERT",
}

func (s Spec) addVariablesBefore38(variables map[string]string) {
	for name, older := range namesBefore38 {
		variables[older] = variables[name]
	}
	server, realm, client, clientSecret := s.Auth.keycloak()
	if server == "" {
		if !s.TLS.endsDevMode() {
			return
		}
		// With TLS it does not start unless it has a Keycloak. One that never answers lets nobody in.
		server, realm, client, clientSecret = "http://127.0.0.1:1/", "none", "none", "none"
	}
	maps.Copy(variables, map[string]string{
		"KC_URL": server, "KC_REALM": realm, "KC_CLIENT": client, "KC_CLIENT_SECRET": clientSecret,
		// It wants a key to be set. Its Keycloak adapter reads this as no key, and so fetches the realm's own.
		"KC_REALM_KEY": "${env.KC_NO_REALM_KEY}",
	})
}

// keycloak returns nothing unless the issuer is a realm of a Keycloak.
func (a Auth) keycloak() (server, realm, client, clientSecret string) {
	server, realm, found := strings.Cut(strings.TrimRight(strings.TrimSpace(a.IssuerURL), "/"), "/realms/")
	if !a.isExternal() || !found {
		return "", "", "", ""
	}
	return server + "/", realm, a.Client.ID, a.Client.Secret.Reveal()
}

// CheckBefore38 remarks on what a Controller before 3.8 cannot do.
func (s Spec) CheckBefore38(r Remarks) {
	const older = "this image's Controller is older than 3.8"
	if server, _, _, _ := s.Auth.keycloak(); !s.Auth.isExternal() {
		r.Warn("spec.auth.mode", older+", and has no accounts of its own, so nobody can sign in; use external, with Keycloak")
	} else if server == "" {
		r.Problem("spec.auth.issuerUrl", older+", and knows only Keycloak; give a URL that ends in /realms/NAME")
	}
	a, blankAuth := s.Auth, Auth{}
	router, nats := s.SystemMicroservices.Router, s.SystemMicroservices.NATS
	unread := map[string]bool{
		"spec.controller.trustProxy":     s.Controller.TrustProxy != nil,
		"spec.auth.issuerCa":             !a.IssuerCA.IsZero(),
		"spec.auth.consoleClientEnabled": a.ConsoleClientEnabled != nil,
		"spec.auth.rateLimit":            a.RateLimit != blankAuth.RateLimit,
		"spec.auth.sessionStore":         a.SessionStore != blankAuth.SessionStore,
		"spec.auth.tokenTtl":             a.TokenTTL != blankAuth.TokenTTL,
		"spec.auth.oidcTtl":              a.OIDCTTL != blankAuth.OIDCTTL,

		"spec.systemMicroservices.router.riscv64": router.RISCV64 != "",
		"spec.systemMicroservices.router.arm":     router.ARM != "",
		"spec.systemMicroservices.nats.riscv64":   nats.RISCV64 != "",
		"spec.systemMicroservices.nats.arm":       nats.ARM != "",
	}
	for _, field := range slices.Sorted(maps.Keys(unread)) {
		if unread[field] {
			r.Warn(field, older+", and has no such setting")
		}
	}
}
