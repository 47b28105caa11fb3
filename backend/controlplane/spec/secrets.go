package spec

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"holdfast/backend/access/credential"
	"holdfast/backend/base/fault"
	"holdfast/backend/base/secret"
	"holdfast/backend/controlplane/images"
)

// pemFields hold a PEM file, which the Controller takes in base64.
var pemFields = []string{"auth.issuerCa", "database.ca", "tls.base64.cert", "tls.base64.key", "tls.base64.ca"}

// Secrets returns the plain text of each secret field that is set, by a path such as "database.password".
func (s Spec) Secrets() map[string]string { return secret.Collect(&s) }

// WithSecrets returns a copy that shares nothing with the spec. Each secret field that is set takes the value at its
// path, or becomes a mask if there is none.
func (s Spec) WithSecrets(values map[string]string) Spec {
	var copied Spec
	masked, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(masked, &copied)
	}
	if err != nil {
		panic(err) // a spec is stored as JSON
	}
	secret.Unmask(&copied, values)
	return copied
}

// References returns the secret fields that name a stored secret, such as local:dbpass, by their paths.
func (s Spec) References() map[string]string {
	references := map[string]string{}
	for path, value := range s.Secrets() {
		if isReference(value) {
			references[path] = strings.TrimSpace(value)
		}
	}
	return references
}

func isReference(value string) bool {
	_, err := credential.ParseRef(strings.TrimSpace(value))
	return err == nil
}

// isKnown reports whether a field holds its own value, and neither a mask nor the name of a stored secret.
func isKnown(value secret.Value) bool {
	return !blank(value.Reveal()) && !value.IsMasked() && !isReference(value.Reveal())
}

// Resolve returns the spec as the container gets it: with the values of the secrets that it names, and with each PEM
// file in base64.
func (s Spec) Resolve(ctx context.Context, read images.SecretReader) (Spec, []fault.Problem) {
	var problems []fault.Problem
	values := s.Secrets()
	references := s.References()
	for _, path := range slices.Sorted(maps.Keys(references)) {
		value, err := read(ctx, references[path])
		if err != nil {
			problems = append(problems, fault.Problem{Path: "spec." + path, Message: err.Error()})
			continue
		}
		values[path] = value.Reveal()
	}
	for _, path := range pemFields {
		if isPEM(values[path]) {
			values[path] = base64.StdEncoding.EncodeToString([]byte(values[path]))
		}
	}
	return s.WithSecrets(values), problems
}
