package driver

import (
	"context"
	"encoding/base64"
	"strings"

	"holdfast/backend/base/secret"
)

// scrub returns a driver whose answers and errors hold none of the secrets, whatever its target repeats.
func scrub(inner Driver, username string, secrets map[string]secret.Value) scrubbed {
	var plain []string
	for _, value := range secrets {
		asInBasicAuth := base64.StdEncoding.EncodeToString([]byte(username + ":" + value.Reveal()))
		plain = append(plain, value.Reveal(), asInBasicAuth)
	}
	return scrubbed{inner, secret.NewMasker(plain)}
}

type scrubbed struct {
	Driver
	masker secret.Masker
}

type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

// longestDetail bounds a controller's text. It is cut only once it is masked, or half a secret could stay.
const longestDetail = 400

func (s scrubbed) clean(text string) string {
	line := []rune(strings.Join(strings.Fields(s.masker.Replace(text)), " "))
	if len(line) > longestDetail {
		return string(line[:longestDetail]) + "…"
	}
	return string(line)
}

// Scrub returns an error whose text holds none of the secrets.
func (s Settings) Scrub(err error) error {
	return scrub(nil, s.Auth[Username.Name], s.Secrets).cleanError(err)
}

func (s scrubbed) cleanError(err error) error {
	if err == nil {
		return nil
	}
	return scrubbedError{s.clean(err.Error()), err}
}

func (s scrubbed) Validate(ctx context.Context) (Validation, error) {
	found, err := s.Driver.Validate(ctx)
	for i, warning := range found.Warnings {
		found.Warnings[i] = s.clean(warning)
	}
	return found, s.cleanError(err)
}

func (s scrubbed) Call(ctx context.Context, call Call) (Answer, error) {
	answer, err := s.Driver.Call(ctx, call)
	answer.Detail = s.clean(answer.Detail)
	answer.Site = s.clean(answer.Site)
	answer.Obstacle = s.clean(answer.Obstacle)
	for site, why := range answer.Unservable {
		answer.Unservable[site] = s.clean(why)
	}
	answer.State = State(s.clean(string(answer.State)))
	for i, site := range answer.Standbys {
		answer.Standbys[i] = s.clean(site)
	}
	for i, warning := range answer.Warnings {
		answer.Warnings[i] = s.clean(warning)
	}
	answer.Progress = s.clean(answer.Progress)
	return answer, s.cleanError(err)
}

func (s scrubbed) Resources(ctx context.Context) ([]Discovered, error) {
	resources, err := s.Driver.Resources(ctx)
	for i, resource := range resources {
		resources[i] = Discovered{s.clean(resource.ID), s.clean(resource.Name)}
	}
	return resources, s.cleanError(err)
}
