package spec

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"holdfast/backend/base/secret"
)

// Auth says how people sign in to the Controller.
type Auth struct {
	Mode                      string `json:"mode"`
	InsecureAllowHTTP         *bool  `json:"insecureAllowHttp,omitzero"`
	InsecureAllowBootstrapLog *bool  `json:"insecureAllowBootstrapLog,omitzero"`
	Bootstrap                 struct {
		Username string       `json:"username,omitzero"`
		Password secret.Value `json:"password,omitzero"`
	} `json:"bootstrap,omitzero"`
	IssuerURL string       `json:"issuerUrl,omitzero"`
	IssuerCA  secret.Value `json:"issuerCa,omitzero"`
	Client    struct {
		ID     string       `json:"id,omitzero"`
		Secret secret.Value `json:"secret,omitzero"`
	} `json:"client,omitzero"`
	ConsoleClient        string `json:"consoleClient,omitzero"`
	ConsoleClientEnabled *bool  `json:"consoleClientEnabled,omitzero"`
	RateLimit            struct {
		Enabled              *bool `json:"enabled,omitzero"`
		MaxRequestsPerWindow *int  `json:"maxRequestsPerWindow,omitzero"`
		WindowMs             *int  `json:"windowMs,omitzero"`
	} `json:"rateLimit,omitzero"`
	SessionStore struct {
		Type   string       `json:"type,omitzero"`
		TTLMs  *int         `json:"ttlMs,omitzero"`
		Secret secret.Value `json:"secret,omitzero"`
	} `json:"sessionStore,omitzero"`
	TokenTTL struct {
		AccessTokenTTLSeconds  *int `json:"accessTokenTtlSeconds,omitzero"`
		RefreshTokenTTLSeconds *int `json:"refreshTokenTtlSeconds,omitzero"`
	} `json:"tokenTtl,omitzero"`
	OIDCTTL struct {
		InteractionTTLSeconds *int `json:"interactionTtlSeconds,omitzero"`
		GrantTTLSeconds       *int `json:"grantTtlSeconds,omitzero"`
		SessionTTLSeconds     *int `json:"sessionTtlSeconds,omitzero"`
		IDTokenTTLSeconds     *int `json:"idTokenTtlSeconds,omitzero"`
	} `json:"oidcTtl,omitzero"`
}

// RefusedKeys implements manifest.KeyRefuser.
func (Auth) RefusedKeys() map[string]string {
	const retired = "this Keycloak key is retired; "
	return map[string]string{
		"url":              retired + "set mode to external, and give the realm's whole URL as issuerUrl",
		"realm":            retired + "end issuerUrl with /realms/ and the realm's name",
		"realmKey":         retired + "remove it, since the Controller fetches the keys from issuerUrl",
		"ssl":              retired + "remove it, and set insecureAllowHttp if you must sign in without TLS",
		"controllerClient": retired + "use client.id",
		"controllerSecret": retired + "use client.secret",
		"viewerClient":     retired + "use consoleClient",
	}
}

func (a Auth) isExternal() bool { return strings.TrimSpace(a.Mode) == "external" }

func (a Auth) check(d Remarks) {
	required := func(path, value string) {
		if blank(value) {
			d.Problem(path, "is required when spec.auth.mode is %s", strings.TrimSpace(a.Mode))
		}
	}
	switch strings.TrimSpace(a.Mode) {
	case "embedded":
		required("spec.auth.bootstrap.username", a.Bootstrap.Username)
		required("spec.auth.bootstrap.password", a.Bootstrap.Password.Reveal())
		checkPassword(d, "spec.auth.bootstrap.password", a.Bootstrap.Password)
	case "external":
		required("spec.auth.issuerUrl", a.IssuerURL)
		required("spec.auth.client.id", a.Client.ID)
		required("spec.auth.client.secret", a.Client.Secret.Reveal())
	default:
		d.Problem("spec.auth.mode", "must be embedded, for the Controller's own accounts, or external, for an OIDC provider")
	}

	checkURL(d, "spec.auth.issuerUrl", a.IssuerURL)
	checkAuthority(d, "spec.auth.issuerCa", a.IssuerCA)
	kind := strings.TrimSpace(a.SessionStore.Type)
	if kind != "" && kind != "memory" && kind != "database" {
		d.Problem("spec.auth.sessionStore.type", "must be memory or database")
	}
	for _, limit := range []numberAt{
		{"spec.auth.rateLimit.maxRequestsPerWindow", a.RateLimit.MaxRequestsPerWindow},
		{"spec.auth.rateLimit.windowMs", a.RateLimit.WindowMs},
		{"spec.auth.sessionStore.ttlMs", a.SessionStore.TTLMs},
		{"spec.auth.tokenTtl.accessTokenTtlSeconds", a.TokenTTL.AccessTokenTTLSeconds},
		{"spec.auth.tokenTtl.refreshTokenTtlSeconds", a.TokenTTL.RefreshTokenTTLSeconds},
		{"spec.auth.oidcTtl.interactionTtlSeconds", a.OIDCTTL.InteractionTTLSeconds},
		{"spec.auth.oidcTtl.grantTtlSeconds", a.OIDCTTL.GrantTTLSeconds},
		{"spec.auth.oidcTtl.sessionTtlSeconds", a.OIDCTTL.SessionTTLSeconds},
		{"spec.auth.oidcTtl.idTokenTtlSeconds", a.OIDCTTL.IDTokenTTLSeconds},
	} {
		if limit.value != nil && *limit.value <= 0 {
			d.Problem(limit.path, "must be above 0; leave it out for the Controller's default")
		}
	}
}

func checkPassword(d Remarks, path string, value secret.Value) {
	password := strings.TrimSpace(value.Reveal())
	if !isKnown(value) {
		return
	}
	has := func(class func(rune) bool) bool { return strings.ContainsFunc(password, class) }
	special := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	switch {
	case utf8.RuneCountInString(password) < 12 || !has(unicode.IsUpper) || !has(special):
		d.Problem(path, "needs at least 12 characters, with an upper-case letter and a special character among them")
	case !has(unicode.IsLower) || !has(unicode.IsDigit):
		d.Warn(path, "Controller 3.8 and later also want a lower-case letter and a digit in it")
	}
}
