package ipam

import (
	"context"
	"errors"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/ipam/netplan"
	"holdfast/backend/ipam/spec"
	"holdfast/backend/ipam/state"
)

// Trial is what a template that has not been applied would make for one host.
type Trial struct {
	Content string
	// Diff leads from the host's effective file.
	Diff     string
	Warnings []string
	// Error says why there is no content. Line is the line of the template's text that it is about, or 0.
	Error string
	Line  int
}

// TryTemplate renders a host with the L2Template in a file, whichever template the host selects. It stores nothing.
func (d *Documents) TryTemplate(ctx context.Context, file manifest.File, hostName string) (*Trial, error) {
	if err := identity.RequireOn(ctx, "try documents out"); err != nil {
		return nil, err
	}
	documents, problems := manifest.Read(file)
	if len(problems) > 0 {
		return refusedTrial(problems[0]), nil
	}
	batch := spec.ReadBatch(documents)
	if len(documents) != 1 || len(batch.Templates) != 1 {
		return nil, fault.New(fault.InvalidArgument, "the file must hold one L2Template")
	}
	template := batch.Templates[0]
	var trial *Trial
	err := d.tryOut(ctx, batch, func(t *transaction) error {
		h, err := t.hosts.Get(spec.ID(template.Ref.Namespace, hostName))
		if err != nil {
			return err
		}
		trial = renderTrial(t, h, template.Ref.Name)
		return nil
	})
	if err != nil || batch.Valid() {
		return trial, err
	}
	problem := template.Problems[0]
	trial = refusedTrial(problem)
	if problem.Path == spec.TemplateTextPath {
		_, cause := netplan.Parse(template.Body.Spec.Text)
		trial.Line = lineOf(cause)
	}
	return trial, nil
}

func refusedTrial(problem fault.Problem) *Trial {
	if problem.Path == "" {
		return &Trial{Error: problem.Message}
	}
	return &Trial{Error: problem.Path + ": " + problem.Message}
}

func renderTrial(t *transaction, h *state.Host, template string) *Trial {
	h.Spec.TemplateSelector = spec.TemplateSelector{Name: template}
	h.Spec.TemplateOverride = ""
	file, err := t.renderer.Render(h, t.pins.OfHost(h))
	if err != nil {
		return &Trial{Error: err.Error(), Line: lineOf(err)}
	}
	trial := &Trial{Content: netplan.Mask(file.Content), Warnings: h.Status.Warnings}
	if h.Effective != nil {
		trial.Diff = h.DiffTo(file)
	}
	return trial
}

func lineOf(err error) int {
	if mistake, ok := errors.AsType[*netplan.TemplateError](err); ok {
		return mistake.Line
	}
	return 0
}
