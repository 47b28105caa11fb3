package ipam

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/store"
)

// Trial is what a template that has not been applied would make for one host.
type Trial struct {
	Content string
	// Diff leads from the host's effective file.
	Diff     string
	Warnings []string
	// Error is why there is no content, and Line the line of the template's text that it is about, or 0.
	Error string
	Line  int
}

var templateLine = regexp.MustCompile(`template line (\d+)`)

// TryTemplate renders a host with the L2Template in a file, whichever template the host selects. It stores nothing.
func (s *Service) TryTemplate(ctx context.Context, file manifest.File, hostName string) (*Trial, error) {
	if err := identity.Require(ctx, identity.Operator, "try documents out"); err != nil {
		return nil, err
	}
	documents, problems := manifest.Read(file)
	b, trial := readBatch(documents), &Trial{}
	if len(problems) == 0 && (len(documents) != 1 || len(b.templates) != 1) {
		return nil, fault.New(fault.InvalidArgument, "the file must hold one L2Template")
	}
	err := s.store.DryRun(ctx, func(tx *store.Tx) error {
		return s.within(ctx, tx, func(d *draft) error {
			if len(problems) > 0 || !b.valid() {
				return nil
			}
			if _, err := d.stage(b, false); err != nil || !b.valid() {
				return err
			}
			return trial.render(d, b.templates[0].id, hostName)
		})
	})
	if problems = append(problems, manifest.ProblemsOf(documents)...); len(problems) > 0 {
		trial.Error = strings.TrimPrefix(problems[0].Path+": "+problems[0].Message, ": ")
	}
	if found := templateLine.FindStringSubmatch(trial.Error); found != nil {
		trial.Line, _ = strconv.Atoi(found[1])
	}
	return trial, err
}

func (t *Trial) render(d *draft, template, hostName string) error {
	ref := refOf(kindTemplate, template)
	h, err := d.host(idOf(ref.Namespace, hostName))
	if err != nil {
		return err
	}
	h.Spec.TemplateSelector, h.Spec.TemplateOverride = TemplateSelector{Name: ref.Name}, ""
	file, failure := d.render(h, d.pinsFor([]*host{h})[h.ID])
	if failure != nil {
		t.Error = failure.Error()
		return nil //nolint:nilerr // it is the trial's outcome
	}
	if t.Content, t.Warnings = file.Content, h.state.Warnings; h.effective != nil {
		t.Diff = h.diffTo(file)
	}
	return nil
}
