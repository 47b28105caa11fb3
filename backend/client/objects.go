package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"

	"holdfast/backend/wire"
)

// Kinds lists the kinds of object that the node knows.
func (c *Client) Kinds(ctx context.Context) ([]wire.KindNames, error) {
	kinds, err := call[wire.List[wire.KindNames]](ctx, c, http.MethodGet, apiPath(nil, "kinds"), nil)
	return kinds.Items, err
}

// ResolveKind finds the kind that a user means by a word.
func (c *Client) ResolveKind(ctx context.Context, word string) (wire.KindNames, error) {
	kinds, err := c.Kinds(ctx)
	if err != nil {
		return wire.KindNames{}, err
	}
	return wire.ResolveKind(kinds, word)
}

// ObjectQuery selects the objects of one kind, or with Name one of them.
type ObjectQuery struct {
	// Plural is the kind, as wire.KindNames gives it.
	Plural          string
	Namespace, Name string
	AllNamespaces   bool
	Selector        string
}

func (q ObjectQuery) route(view string) string {
	parameters := map[string]string{"namespace": q.Namespace, "selector": q.Selector, "view": view}
	if q.AllNamespaces {
		parameters["allNamespaces"] = "true"
	}
	if q.Name == "" {
		return apiPath(parameters, q.Plural)
	}
	return apiPath(parameters, q.Plural, q.Name)
}

// Objects returns a list of objects, or one object, as the node wrote it.
func (c *Client) Objects(ctx context.Context, query ObjectQuery) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, http.MethodGet, query.route(""), nil)
}

// EachObject visits the objects of a list as they arrive.
func (c *Client) EachObject(ctx context.Context, query ObjectQuery, visit func(json.RawMessage) error) error {
	response, err := c.send(ctx, http.MethodGet, query.route(""), "application/json", bytes.NewReader(nil))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return readAnswer(response, nil)
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(response.Body)
	expect := func(tokens ...json.Token) error {
		for _, wanted := range tokens {
			if token, err := decoder.Token(); err != nil || token != wanted {
				return lostAnswer(response.Request, cmp.Or(err, errors.New("the answer is no list; check HOLDFAST_URL")))
			}
		}
		return nil
	}
	if err := expect(json.Delim('{'), "items", json.Delim('[')); err != nil {
		return err
	}
	for decoder.More() {
		var object json.RawMessage
		if err := decoder.Decode(&object); err != nil {
			return lostAnswer(response.Request, err)
		}
		if err := visit(object); err != nil {
			return err
		}
	}
	return expect(json.Delim(']'), json.Delim('}'))
}

// ObjectTable returns objects as `get` prints them.
func (c *Client) ObjectTable(ctx context.Context, query ObjectQuery) (wire.Table, error) {
	return call[wire.Table](ctx, c, http.MethodGet, query.route("table"), nil)
}

// DeleteObject deletes one object, or asks for that if it takes two people.
func (c *Client) DeleteObject(ctx context.Context, plural, namespace, name, reason string) (wire.Change, error) {
	route := apiPath(map[string]string{"namespace": namespace, "reason": reason}, plural, name)
	return call[wire.Change](ctx, c, http.MethodDelete, route, nil)
}

// DeleteSelected deletes the objects of a namespace that a query's labels select.
func (c *Client) DeleteSelected(ctx context.Context, query ObjectQuery, edit wire.Edit) (*wire.ApplyResult, error) {
	route := apiPath(map[string]string{
		"namespace": query.Namespace, "selector": query.Selector,
		"dryRun": strconv.FormatBool(edit.DryRun), "reason": edit.Reason,
	}, query.Plural)
	return call[*wire.ApplyResult](ctx, c, http.MethodDelete, route, nil)
}

// Schema returns the JSON Schema of all that Apply takes.
func (c *Client) Schema(ctx context.Context) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, http.MethodGet, apiPath(nil, "schema"), nil)
}

// Search finds an address, a MAC or a name, or part of one, in every namespace.
func (c *Client) Search(ctx context.Context, text string) (wire.List[wire.Match], error) {
	return call[wire.List[wire.Match]](ctx, c, http.MethodGet, apiPath(map[string]string{"text": text}, "search"), nil)
}
