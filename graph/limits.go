package graph

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"holdfast/backend/fault"
)

// A field costs 1, times the size of the pages that it is in. One that starts a request does work of its own, and costs more.
const (
	mostTokens = 15_000
	mostDepth  = 15
	mostCost   = 100_000
	rootCost   = 1_000
)

// limits refuses a request before any of it runs.
type limits struct{}

func (limits) ExtensionName() string                   { return "Limits" }
func (limits) Validate(graphql.ExecutableSchema) error { return nil }

func (limits) MutateOperationContext(_ context.Context, op *graphql.OperationContext) *gqlerror.Error {
	m := meter{op.Variables, map[string]size{}}
	switch found := m.measure(op.Operation.SelectionSet); {
	case found.depth > mostDepth:
		return gqlerror.WrapIfUnwrapped(fault.New(fault.InvalidArgument, "the request is %d fields deep, and the limit is %d; ask for it in parts", found.depth, mostDepth))
	case found.cost > mostCost:
		return gqlerror.WrapIfUnwrapped(fault.New(fault.InvalidArgument, "the request costs %.0f, and the limit is %d; ask for smaller pages, or fewer fields", found.cost, mostCost))
	}
	return nil
}

type size struct {
	depth int
	cost  float64
}

type meter struct {
	variables map[string]any
	// fragments keeps one that is spread many times from being measured as often.
	fragments map[string]size
}

func (m meter) measure(selections ast.SelectionSet) (total size) {
	for _, selection := range selections {
		var one size
		switch s := selection.(type) {
		case *ast.Field:
			one = m.measureField(s)
		case *ast.InlineFragment:
			one = m.measure(s.SelectionSet)
		case *ast.FragmentSpread:
			if _, known := m.fragments[s.Name]; !known {
				m.fragments[s.Name] = m.measure(s.Definition.SelectionSet)
			}
			one = m.fragments[s.Name]
		}
		total = size{max(total.depth, one.depth), total.cost + one.cost}
	}
	return total
}

func (m meter) measureField(field *ast.Field) size {
	below, own, items := m.measure(field.SelectionSet), 1.0, 1.0
	if slices.Contains([]string{"Query", "Mutation"}, field.ObjectDefinition.Name) && !strings.HasPrefix(field.Name, "__type") {
		own = rootCost
	}
	if first, paged := field.ArgumentMap(m.variables)["first"]; paged {
		items, _ = strconv.ParseFloat(fmt.Sprint(first), 64)
	}
	return size{below.depth + 1, own + math.Max(items, 1)*below.cost}
}
