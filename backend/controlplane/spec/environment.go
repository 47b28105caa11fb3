package spec

import (
	"maps"
	"path"
	"strconv"
	"strings"
)

// DatabaseCAVariable is the one that has the Controller check its database's certificate. With DB_SSL_CA alone it
// takes any.
const DatabaseCAVariable = "DB_SSL_CA_B64"

// Setting is what a container's variables depend on besides the spec.
type Setting struct {
	Layout
	// HasCA says whether the folder at tls.path holds a CA file.
	HasCA bool
}

// Environment returns the Controller's variables. A field that is absent or blank sets none, and
// the space around a value is dropped.
func Environment(id Identity, spec Spec, setting Setting) map[string]string {
	variables := map[string]string{
		"CONTROL_PLANE":        "Remote",
		"CONTROLLER_UUID":      id.UUID,
		"CONTROLLER_NAMESPACE": id.Namespace,
		"CONTROLLER_NAME":      id.Name,

		"CONTROLLER_PUBLIC_URL": spec.Controller.PublicURL,
		"TRUST_PROXY":           flag(spec.Controller.TrustProxy),
		"API_PORT":              number(spec.Controller.Port),
		"CONSOLE_PORT":          number(spec.Console.Port),
		"CONSOLE_URL":           spec.Console.URL,
		"NATS_ENABLED":          flag(spec.NATS.Enabled),
		"LOG_LEVEL":             spec.LogLevel,

		"DB_PROVIDER": spec.Database.Provider,
		"DB_USERNAME": spec.Database.User,
		"DB_HOST":     spec.Database.Host,
		"DB_PORT":     number(spec.Database.Port),
		"DB_PASSWORD": spec.Database.Password.Reveal(),
		"DB_NAME":     spec.Database.DatabaseName,
		"DB_USE_SSL":  flag(spec.Database.SSL),
		"DB_SSL_CA":   spec.Database.CA.Reveal(),

		DatabaseCAVariable: spec.Database.CA.Reveal(),

		"EVENT_AUDIT_ENABLED":      flag(spec.Events.AuditEnabled),
		"EVENT_RETENTION_DAYS":     number(spec.Events.RetentionDays),
		"EVENT_CLEANUP_INTERVAL":   number(spec.Events.CleanupInterval),
		"EVENT_CAPTURE_IP_ADDRESS": flag(spec.Events.CaptureIPAddress),

		"ROUTER_IMAGE_1": spec.SystemMicroservices.Router.AMD64,
		"ROUTER_IMAGE_2": spec.SystemMicroservices.Router.ARM64,
		"ROUTER_IMAGE_3": spec.SystemMicroservices.Router.RISCV64,
		"ROUTER_IMAGE_4": spec.SystemMicroservices.Router.ARM,
		"NATS_IMAGE_1":   spec.SystemMicroservices.NATS.AMD64,
		"NATS_IMAGE_2":   spec.SystemMicroservices.NATS.ARM64,
		"NATS_IMAGE_3":   spec.SystemMicroservices.NATS.RISCV64,
		"NATS_IMAGE_4":   spec.SystemMicroservices.NATS.ARM,
	}
	maps.Copy(variables, spec.Auth.variables())
	maps.Copy(variables, spec.TLS.variables(setting.HasCA))
	maps.Copy(variables, spec.Vault.variables())
	if setting.Before38 {
		spec.addVariablesBefore38(variables)
	}

	for name, value := range variables {
		variables[name] = strings.TrimSpace(value)
		if variables[name] == "" {
			delete(variables, name)
		}
	}
	return variables
}

func (a Auth) variables() map[string]string {
	return map[string]string{
		"AUTH_MODE":                         a.Mode,
		"AUTH_INSECURE_ALLOW_HTTP":          flag(a.InsecureAllowHTTP),
		"AUTH_INSECURE_ALLOW_BOOTSTRAP_LOG": flag(a.InsecureAllowBootstrapLog),
		"OIDC_BOOTSTRAP_ADMIN_USERNAME":     a.Bootstrap.Username,
		"OIDC_BOOTSTRAP_ADMIN_PASSWORD":     a.Bootstrap.Password.Reveal(),
		"OIDC_ISSUER_URL":                   a.IssuerURL,
		"OIDC_ISSUER_TLS_BASE64_CA":         a.IssuerCA.Reveal(),
		"OIDC_CLIENT_ID":                    a.Client.ID,
		"OIDC_CLIENT_SECRET":                a.Client.Secret.Reveal(),
		"OIDC_CONSOLE_CLIENT_ID":            a.ConsoleClient,
		"AUTH_CONSOLE_CLIENT_ENABLED":       flag(a.ConsoleClientEnabled),
		"AUTH_RATE_LIMIT_ENABLED":           flag(a.RateLimit.Enabled),
		"AUTH_RATE_LIMIT_MAX_REQUESTS":      number(a.RateLimit.MaxRequestsPerWindow),
		"AUTH_RATE_LIMIT_WINDOW_MS":         number(a.RateLimit.WindowMs),
		"AUTH_SESSION_STORE_TYPE":           a.SessionStore.Type,
		"AUTH_SESSION_STORE_TTL_MS":         number(a.SessionStore.TTLMs),
		"AUTH_SESSION_SECRET":               a.SessionStore.Secret.Reveal(),
		"AUTH_ACCESS_TOKEN_TTL_SECONDS":     number(a.TokenTTL.AccessTokenTTLSeconds),
		"AUTH_REFRESH_TOKEN_TTL_SECONDS":    number(a.TokenTTL.RefreshTokenTTLSeconds),
		"AUTH_OIDC_INTERACTION_TTL_SECONDS": number(a.OIDCTTL.InteractionTTLSeconds),
		"AUTH_OIDC_GRANT_TTL_SECONDS":       number(a.OIDCTTL.GrantTTLSeconds),
		"AUTH_OIDC_SESSION_TTL_SECONDS":     number(a.OIDCTTL.SessionTTLSeconds),
		"AUTH_OIDC_ID_TOKEN_TTL_SECONDS":    number(a.OIDCTTL.IDTokenTTLSeconds),
	}
}

func (t TLS) variables(hasCA bool) map[string]string {
	switch {
	case t.Folder() != "":
		variables := map[string]string{
			"SERVER_DEV_MODE": "false",
			"TLS_PATH_CERT":   path.Join(TLSMount, certFile),
			"TLS_PATH_KEY":    path.Join(TLSMount, keyFile),
		}
		if hasCA {
			variables["TLS_PATH_INTERMEDIATE_CERT"] = path.Join(TLSMount, caFile)
			variables["INTERMEDIATE_CERT"] = path.Join(TLSMount, caFile)
		}
		return variables
	case t.Base64 != nil:
		return map[string]string{
			"SERVER_DEV_MODE":              "false",
			"TLS_BASE64_CERT":              t.Base64.Cert.Reveal(),
			"TLS_BASE64_KEY":               t.Base64.Key.Reveal(),
			"TLS_BASE64_INTERMEDIATE_CERT": t.Base64.CA.Reveal(),
		}
	default:
		return nil
	}
}

func (v Vault) variables() map[string]string {
	return map[string]string{
		"VAULT_ENABLED":             flag(v.Enabled),
		"VAULT_PROVIDER":            v.Provider,
		"VAULT_BASE_PATH":           v.BasePath,
		"VAULT_HASHICORP_ADDRESS":   v.HashiCorp.Address,
		"VAULT_HASHICORP_TOKEN":     v.HashiCorp.Token.Reveal(),
		"VAULT_HASHICORP_MOUNT":     v.HashiCorp.Mount,
		"VAULT_AWS_REGION":          v.AWS.Region,
		"VAULT_AWS_ACCESS_KEY_ID":   v.AWS.AccessKeyID.Reveal(),
		"VAULT_AWS_ACCESS_KEY":      v.AWS.AccessKey.Reveal(),
		"VAULT_AZURE_URL":           v.Azure.URL,
		"VAULT_AZURE_TENANT_ID":     v.Azure.TenantID,
		"VAULT_AZURE_CLIENT_ID":     v.Azure.ClientID,
		"VAULT_AZURE_CLIENT_SECRET": v.Azure.ClientSecret.Reveal(),
		"VAULT_GOOGLE_PROJECT_ID":   v.Google.ProjectID,
		"VAULT_GOOGLE_CREDENTIALS":  v.Google.Credentials.Reveal(),
	}
}

func flag(value *bool) string {
	if value == nil {
		return ""
	}
	return strconv.FormatBool(*value)
}

func number(value *int) string {
	if value == nil {
		return ""
	}
	return strconv.Itoa(*value)
}
