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

	"holdfast/backend/base/fault"
)

// A field costs 1, times the size of the pages that it is in.
// One that starts a request does work of its own, and costs more.
const (
	mostDepth = 15
	mostCost  = 100_000
	rootCost  = 1_000
)

// heavyRoots cost more still, as each goes through a whole fleet, file or trail, and a query's fields run side by side.
var heavyRoots = map[string]float64{
	"exportHosts":   50_000,
	"importColumns": 50_000,
	"hostImpact":    50_000,
	"tryTemplate":   50_000,
	"verifyAudit":   50_000,
	"hostReview":    20_000,
}

// heavyItems are the pages whose items are costly to read, whichever of their fields are asked for.
var heavyItems = map[string]float64{"Query.hosts": 40}

// schemaLists are the long lists of introspection, which has no pages, each with the page size that it counts as.
var schemaLists = map[string]float64{"__Schema.types": 50, "__Type.fields": 10}

// limits refuses a request before any of it runs.
type limits struct{}

func (limits) ExtensionName() string                   { return "Limits" }
func (limits) Validate(graphql.ExecutableSchema) error { return nil }

func (limits) MutateOperationContext(_ context.Context, op *graphql.OperationContext) *gqlerror.Error {
	m := meter{op.Variables, map[string]size{}}
	found := m.measure(op.Operation.SelectionSet)
	switch {
	case found.depth > mostDepth:
		return refusal("the request is %d fields deep, and the limit is %d; ask for it in parts", found.depth, mostDepth)
	case found.cost > mostCost:
		return refusal("the request costs %.7g, and the limit is %d; ask for smaller pages, or fewer fields",
			found.cost, mostCost)
	}
	return nil
}

func refusal(format string, args ...any) *gqlerror.Error {
	return gqlerror.WrapIfUnwrapped(fault.New(fault.InvalidArgument, format, args...))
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
	below := m.measure(field.SelectionSet)
	own := 1.0
	name := field.ObjectDefinition.Name + "." + field.Name
	items := schemaLists[name]
	isRoot := slices.Contains([]string{"Query", "Mutation"}, field.ObjectDefinition.Name)
	if isRoot && !strings.HasPrefix(field.Name, "__type") {
		own = max(rootCost, heavyRoots[field.Name])
	}
	if first, paged := field.ArgumentMap(m.variables)["first"]; paged {
		items, _ = strconv.ParseFloat(fmt.Sprint(first), 64) // what is no number counts as one item
	}
	return size{below.depth + 1, own + math.Max(items, 1)*(below.cost+heavyItems[name])}
}
