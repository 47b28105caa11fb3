package contract

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

type openAPI struct {
	Paths      map[string]map[string]operation
	Components struct{ Schemas map[string]*schema }
}

type operation struct {
	OperationID, Summary string
	Parameters           []struct {
		Name, In string
		Required bool
		Schema   *schema
	}
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Required bool
	Content  map[string]struct{ Schema *schema }
}

// OpenAPI reads the description of the REST API.
func OpenAPI(text string) (*Terms, error) {
	var api openAPI
	t := newTerms()
	err := json.Unmarshal([]byte(text), &api)
	for path, methods := range api.Paths {
		for method, op := range methods {
			t.route(t.offer("%s %s", strings.ToUpper(method), path), op, api.Components.Schemas)
		}
	}
	return t, err
}

func (t *Terms) route(route string, op operation, named map[string]*schema) {
	t.offer("%s is called %s", route, op.OperationID)
	for _, parameter := range op.Parameters {
		(walk{named, t.taken}).visit(fmt.Sprint(route, " ", parameter.In, " ", parameter.Name), parameter.Schema)
		if parameter.Required {
			t.demand(route, "needs "+parameter.Name, 0)
		}
	}
	if op.RequestBody.Required {
		t.demand(route, "needs a body", 0)
	}
	for media, content := range op.RequestBody.Content {
		at := t.offer("%s body in %s", route, media)
		walk{named, t.taken}.visit(at, content.Schema)
	}
	for status, response := range op.Responses {
		for media, content := range response.Content {
			walk{named, t.given}.visit(fmt.Sprint(route, " answer ", status, " in ", media), content.Schema)
		}
	}
}

// RouteTable lists the routes of an OpenAPI description, in Markdown.
func RouteTable(text string) (string, error) {
	var api openAPI
	table := "| Route | Query | Does |\n| --- | --- | --- |\n"
	err := json.Unmarshal([]byte(text), &api)
	for _, path := range slices.Sorted(maps.Keys(api.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(api.Paths[path])) {
			op := api.Paths[path][method]
			query := []string{}
			for _, parameter := range op.Parameters {
				if parameter.In == "query" {
					query = append(query, "`"+parameter.Name+"`")
				}
			}
			table += row("`"+strings.ToUpper(method)+" "+path+"`", strings.Join(query, ", "), op.Summary)
		}
	}
	return table, err
}

func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
