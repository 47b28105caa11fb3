package contract

import (
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// GraphQL reads a schema.
func GraphQL(text string) (*Terms, error) {
	document, err := parser.ParseSchema(&ast.Source{Input: text})
	if err != nil {
		return nil, err
	}
	t := newTerms()
	for _, definition := range append(document.Definitions, document.Extensions...) {
		name := t.offer("%s", definition.Name)
		t.offer("%s is a kind of %s", name, definition.Kind)
		for _, value := range definition.EnumValues {
			t.offer("%s.%s", name, value.Name)
		}
		for _, other := range append(definition.Types, definition.Interfaces...) {
			t.offer("%s goes with %s", name, other)
		}
		for _, field := range definition.Fields {
			if definition.Kind == ast.InputObject {
				t.graphQLInput(name, field.Name, field.Type, field.DefaultValue)
			} else {
				t.graphQLField(name, field)
			}
		}
	}
	return t, nil
}

func (t *Terms) graphQLField(parent string, field *ast.FieldDefinition) {
	name := t.offer("%s.%s", parent, field.Name)
	for at, of := name, field.Type; of != nil; at, of = at+"[]", of.Elem {
		t.offer("%s is %s", at, shapeOf(of))
		if of.NonNull {
			t.offer("%s is never null", at)
		}
	}
	for _, argument := range field.Arguments {
		t.graphQLInput(name, argument.Name, argument.Type, argument.DefaultValue)
	}
}

func (t *Terms) graphQLInput(parent, name string, of *ast.Type, byDefault *ast.Value) {
	at := parent + "(" + name + ")"
	if byDefault != nil {
		t.offer("%s is by default %s", at, byDefault)
	} else if of.NonNull {
		t.demand(parent, "needs "+name, 0)
	}
	for ; of != nil; at, of = at+"[]", of.Elem {
		shape := t.offer("%s is %s", at, shapeOf(of))
		if of.NonNull {
			t.demand(shape, "and not null", 0)
		}
	}
}

func shapeOf(of *ast.Type) string {
	if of.Elem != nil {
		return "a list"
	}
	return of.NamedType
}
