// Package spec holds the ControlPlane manifest, its checks, and the environment variables that it stands for.
package spec

import (
	_ "embed"

	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/base/secret"
	"holdfast/backend/core/catalog"
)

// What a manifest starts with.
const (
	APIVersion = "edgelet.iofog.org/v1"
	Kind       = "ControlPlane"
)

// Manifest is a ControlPlane as users write it, and as `get` prints it.
type Manifest = manifest.Namespaced[Spec]

//go:embed fields.txt
var fields string

// Resource reads manifests, and reports whatever is wrong with one on any node.
var Resource = &catalog.Resource[Manifest]{
	Kind: catalog.Kind{
		Names:  catalog.Names{Name: Kind, Plural: "controlplanes", Namespaced: true},
		Target: func(catalog.Ref) identity.Target { return identity.ControlPlane },
		Schema: manifest.SchemaOf(Manifest{}, fields),
	},
	APIVersion: APIVersion,
	OnlyOne:    "a node runs one ControlPlane",
	Validate:   validate,
}

// Spec is the Controller's configuration. Booleans and numbers are pointers throughout, since an
// explicit false or 0 sets a variable and an absent field leaves the Controller's own default.
type Spec struct {
	Controller          Controller          `json:"controller"`
	Console             Console             `json:"console,omitzero"`
	Auth                Auth                `json:"auth"`
	Database            Database            `json:"database,omitzero"`
	Events              Events              `json:"events,omitzero"`
	SystemMicroservices SystemMicroservices `json:"systemMicroservices,omitzero"`
	NATS                NATS                `json:"nats,omitzero"`
	LogLevel            string              `json:"logLevel,omitzero"`
	TLS                 TLS                 `json:"tls,omitzero"`
	Vault               Vault               `json:"vault,omitzero"`
}

// RefusedKeys implements manifest.KeyRefuser.
func (Spec) RefusedKeys() map[string]string {
	const importCA = "a router CA does not belong in the manifest; " +
		"remove it, and import it through the Controller's REST API once that is running"
	return map[string]string{
		"siteCA":     importCA,
		"localCA":    importCA,
		"https":      "this key is retired; rename it to tls",
		"ecnViewer*": viewerRetired,
	}
}

const viewerRetired = "the ECN Viewer's keys are retired; use spec.console.port and spec.console.url"

// Controller says which image runs, and how its API is reached.
type Controller struct {
	Image      string `json:"image"`
	Registry   *int   `json:"registry,omitzero"`
	Port       *int   `json:"port,omitzero"`
	PublicURL  string `json:"publicUrl,omitzero"`
	TrustProxy *bool  `json:"trustProxy,omitzero"`
}

// RefusedKeys implements manifest.KeyRefuser.
func (Controller) RefusedKeys() map[string]string {
	return map[string]string{"ecnViewer*": viewerRetired}
}

// Console is the Controller's own web console.
type Console struct {
	Port *int   `json:"port,omitzero"`
	URL  string `json:"url,omitzero"`
}

// Events configures the Controller's own audit events.
type Events struct {
	AuditEnabled     *bool `json:"auditEnabled,omitzero"`
	RetentionDays    *int  `json:"retentionDays,omitzero"`
	CleanupInterval  *int  `json:"cleanupInterval,omitzero"`
	CaptureIPAddress *bool `json:"captureIpAddress,omitzero"`
}

// SystemMicroservices names the images that the Controller hands to its agents.
type SystemMicroservices struct {
	Router Images `json:"router,omitzero"`
	NATS   Images `json:"nats,omitzero"`
}

// Images names an image for each architecture.
type Images struct {
	AMD64   string `json:"amd64,omitzero"`
	ARM64   string `json:"arm64,omitzero"`
	RISCV64 string `json:"riscv64,omitzero"`
	ARM     string `json:"arm,omitzero"`
}

// NATS turns the Controller's messaging on or off.
type NATS struct {
	Enabled *bool `json:"enabled,omitzero"`
}

// Vault is where the Controller keeps its own secrets.
type Vault struct {
	Enabled   *bool  `json:"enabled,omitzero"`
	Provider  string `json:"provider,omitzero"`
	BasePath  string `json:"basePath,omitzero"`
	HashiCorp struct {
		Address string       `json:"address,omitzero"`
		Token   secret.Value `json:"token,omitzero"`
		Mount   string       `json:"mount,omitzero"`
	} `json:"hashicorp,omitzero"`
	AWS struct {
		Region      string       `json:"region,omitzero"`
		AccessKeyID secret.Value `json:"accessKeyId,omitzero"`
		AccessKey   secret.Value `json:"accessKey,omitzero"`
	} `json:"aws,omitzero"`
	Azure struct {
		URL          string       `json:"url,omitzero"`
		TenantID     string       `json:"tenantId,omitzero"`
		ClientID     string       `json:"clientId,omitzero"`
		ClientSecret secret.Value `json:"clientSecret,omitzero"`
	} `json:"azure,omitzero"`
	Google struct {
		ProjectID   string       `json:"projectId,omitzero"`
		Credentials secret.Value `json:"credentials,omitzero"`
	} `json:"google,omitzero"`
}
