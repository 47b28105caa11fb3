package failover

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
	"holdfast/backend/failover/driver"
)

// This file reads and writes one entry of the configuration at a time.

// ControllerEntry is a controller's configuration, with the manifest that its registration fetched.
type ControllerEntry struct {
	ControllerConfig
	Manifest *driver.Manifest `json:"manifest,omitempty"`
}

// PutPlan applies one plan, in JSON or YAML.
func (s *Service) PutPlan(ctx context.Context, id string, entry []byte, options catalog.Options) (*catalog.Result, error) {
	return s.putEntry(ctx, []string{pair("kind", kindPlan), pair("id", id)}, entry, options)
}

// PutController applies one controller. Without a category it stays in its list, and a new one is infrastructure.
func (s *Service) PutController(ctx context.Context, id, category string, entry []byte, options catalog.Options) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Admin, "register or change controllers"); err != nil {
		return nil, err
	}
	stored, err := s.controllers.Get(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case category == "" && stored != nil:
		category = stored.Category
	case category == "":
		category = infrastructure
	}
	return s.putEntry(ctx, []string{pair("kind", kindController), pair("id", id), pair("category", category)}, entry, options)
}

// pair reads the same in JSON and in YAML.
func pair(key, value string) string {
	encoded, _ := json.Marshal(value) // of a string
	return fmt.Sprintf("%q: %s", key, encoded)
}

// putEntry wraps an entry as `get` would print it, and points problems back at what was sent.
func (s *Service) putEntry(ctx context.Context, header []string, entry []byte, options catalog.Options) (*catalog.Result, error) {
	if err := identity.Require(ctx, identity.Operator, "apply documents"); err != nil {
		return nil, err
	}
	entry = bytes.TrimPrefix(entry, []byte("\ufeff"))
	document, shift := manifest.File{Name: "body", Content: fmt.Appendf(nil, `{%s, "config": %s}`, strings.Join(header, ", "), entry)}, 0
	if !json.Valid(entry) {
		indented := "  " + strings.ReplaceAll(strings.TrimPrefix(string(entry), "---"), "\n", "\n  ")
		document.Content, shift = []byte(strings.Join(append(header, "config:", indented), "\n")), len(header)+1
	}
	result, err := s.config.Catalog.Apply(ctx, []manifest.File{document}, options)
	if invalid, ok := errors.AsType[*fault.Error](err); ok {
		for i, problem := range invalid.Problems {
			problem.Path, problem.Line, problem.Column = strings.TrimPrefix(problem.Path, "config."), max(problem.Line-shift, 0), 0
			invalid.Problems[i] = problem
		}
	}
	return result, err
}
