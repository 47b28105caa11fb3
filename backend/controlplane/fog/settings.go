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
	"holdfast/backend/wire"
)

var defaultSettings = wire.FogSettings{StatusFrequencySeconds: 10, ChangeFrequencySeconds: 20}

const longestFrequency = 3600

// Configure changes settings. It is for admins, since a Controller is told every secret of the manifest.
func (s *Service) Configure(ctx context.Context, patch wire.FogPatch) (wire.FogSettings, error) {
	if err := identity.Require(ctx, identity.Admin, "change the agent's settings"); err != nil {
		return wire.FogSettings{}, err
	}
	if patch == (wire.FogPatch{}) {
		return wire.FogSettings{}, fault.New(fault.InvalidArgument, "name a setting to change, such as controllerUrl")
	}
	if err := fault.Invalid(tidy(&patch)); err != nil {
		return wire.FogSettings{}, err
	}
	var before wire.FogSettings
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
		s.programs.endAll()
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
func tidy(p *wire.FogPatch) (problems []fault.Problem) {
	refuse := func(path, message string) { problems = append(problems, fault.Problem{Path: path, Message: message}) }
	if p.ControllerURL != nil {
		p.ControllerURL = new(strings.TrimRight(strings.TrimSpace(*p.ControllerURL), "/"))
		if *p.ControllerURL != "" && !isAPIURL(*p.ControllerURL) {
			refuse("controllerUrl", "must be an http or https URL that ends in /api/v3, such as http://127.0.0.1:51121/api/v3")
		}
	}
	if p.ControllerCert != nil {
		p.ControllerCert = new(strings.Join(strings.Fields(*p.ControllerCert), ""))
		if *p.ControllerCert != "" && !isCertificates(*p.ControllerCert) {
			refuse("controllerCert", "must be a PEM file of certificates alone, in base64; encode it with base64 -w0")
		}
	}
	seconds := p.StatusFrequencySeconds
	if seconds != nil && (*seconds < 1 || *seconds > longestFrequency) {
		refuse("statusFrequencySeconds", "must be from 1 to 3600")
	}
	seconds = p.ChangeFrequencySeconds
	if seconds != nil && (*seconds < 1 || *seconds > longestFrequency) {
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
		block, rest = pem.Decode(rest)
		if block == nil {
			return found
		}
		_, err = x509.ParseCertificate(block.Bytes)
		found = true
	}
	return false
}
