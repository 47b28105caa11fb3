package fog

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/url"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/audit"
)

// Settings are the agent's. All but ExecEnabled have Edgelet's names.
type Settings struct {
	// ControllerURL ends in /api/v3.
	ControllerURL string `json:"controllerUrl"`
	// ControllerCert is the authority of the Controller's certificate: a PEM file in base64.
	ControllerCert         string `json:"controllerCert"`
	StatusFrequencySeconds int    `json:"statusFrequencySeconds"`
	ChangeFrequencySeconds int    `json:"changeFrequencySeconds"`
	// WatchdogEnabled has other containers removed that claim to be the Controller.
	WatchdogEnabled bool `json:"watchdogEnabled"`
	// ExecEnabled lets the Controller's users open a shell in its container.
	ExecEnabled bool `json:"execEnabled"`
}

var defaultSettings = Settings{StatusFrequencySeconds: 10, ChangeFrequencySeconds: 20}

// Patch holds the settings to change. An empty text clears one.
type Patch struct {
	ControllerURL          *string `json:"controllerUrl,omitempty"`
	ControllerCert         *string `json:"controllerCert,omitempty"`
	StatusFrequencySeconds *int    `json:"statusFrequencySeconds,omitempty"`
	ChangeFrequencySeconds *int    `json:"changeFrequencySeconds,omitempty"`
	WatchdogEnabled        *bool   `json:"watchdogEnabled,omitempty"`
	ExecEnabled            *bool   `json:"execEnabled,omitempty"`
}

const longestFrequency = 3600

// Configure changes settings. It is for admins, since a Controller is told every secret of the manifest.
func (s *Service) Configure(ctx context.Context, patch Patch) (Settings, error) {
	if err := identity.Require(ctx, identity.Admin, "change the agent's settings"); err != nil {
		return Settings{}, err
	}
	if patch == (Patch{}) {
		return Settings{}, fault.New(fault.InvalidArgument, "name a setting to change, such as controllerUrl")
	}
	if err := fault.Invalid(patch.tidy()); err != nil {
		return Settings{}, err
	}
	var before Settings
	after, err := s.change(ctx, func(r *record) {
		before = r.Settings
		set(&r.Settings.ControllerURL, patch.ControllerURL)
		set(&r.Settings.ControllerCert, patch.ControllerCert)
		set(&r.Settings.StatusFrequencySeconds, patch.StatusFrequencySeconds)
		set(&r.Settings.ChangeFrequencySeconds, patch.ChangeFrequencySeconds)
		set(&r.Settings.WatchdogEnabled, patch.WatchdogEnabled)
		set(&r.Settings.ExecEnabled, patch.ExecEnabled)
	})
	if err != nil || before == after.Settings {
		return after.Settings, err
	}
	if before.ExecEnabled && !after.Settings.ExecEnabled {
		s.sessions.endAll()
	}
	s.announce()
	diff, err := manifest.Diff(&before, &after.Settings)
	s.trail.Spool(ctx, audit.Done, audit.Event{Action: "configure", Object: s.object(), Diff: diff})
	return after.Settings, err
}

func (s *Service) object() string { return "Agent " + s.node }

func set[T any](setting, value *T) {
	if value != nil {
		*setting = *value
	}
}

// tidy gives the values their stored form, and returns what is wrong with them.
func (p *Patch) tidy() (problems []fault.Problem) {
	refuse := func(path, message string) { problems = append(problems, fault.Problem{Path: path, Message: message}) }
	if p.ControllerURL != nil {
		if p.ControllerURL = new(strings.TrimRight(strings.TrimSpace(*p.ControllerURL), "/")); *p.ControllerURL != "" && !isAPIURL(*p.ControllerURL) {
			refuse("controllerUrl", "must be an http or https URL that ends in /api/v3, such as http://127.0.0.1:51121/api/v3")
		}
	}
	if p.ControllerCert != nil {
		if p.ControllerCert = new(strings.Join(strings.Fields(*p.ControllerCert), "")); *p.ControllerCert != "" && !isCertificates(*p.ControllerCert) {
			refuse("controllerCert", "must be a PEM file of certificates alone, in base64; encode it with base64 -w0")
		}
	}
	if seconds := p.StatusFrequencySeconds; seconds != nil && (*seconds < 1 || *seconds > longestFrequency) {
		refuse("statusFrequencySeconds", "must be from 1 to 3600")
	}
	if seconds := p.ChangeFrequencySeconds; seconds != nil && (*seconds < 1 || *seconds > longestFrequency) {
		refuse("changeFrequencySeconds", "must be from 1 to 3600")
	}
	return problems
}

func isAPIURL(text string) bool {
	parsed, err := url.Parse(text)
	return err == nil && (parsed.Scheme == "http" || parsed.Scheme == "https") && parsed.Hostname() != "" &&
		parsed.User == nil && !strings.ContainsAny(text, "?#") && strings.HasSuffix(parsed.Path, "/api/v3")
}

// isCertificates refuses a file with a key in it too, since settings are no secret.
func isCertificates(encoded string) (found bool) {
	rest, err := base64.StdEncoding.DecodeString(encoded)
	for err == nil {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return found
		}
		_, err = x509.ParseCertificate(block.Bytes)
		found = true
	}
	return false
}
