package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/multipart"

	"holdfast/backend/base/fault"
	"holdfast/backend/base/identity"
	"holdfast/backend/base/manifest"
	"holdfast/backend/core/catalog"
)

// Upload is the input of a route that takes files.
type Upload struct {
	ContentType string `header:"Content-Type" doc:"With multipart/form-data, each part is a file."`
	RawBody     []byte `contentType:"application/yaml"`
}

type applyInput struct {
	Upload
	Version string `query:"version" doc:"Apply one object, if it is still at this version. With 0 it must be new."`
	DryRun  bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
	Force   bool   `query:"force" doc:"Save a document even if it equals the one last saved."`
	Node    string `query:"node" doc:"The node that is to run a ControlPlane."`
	Reason  string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`

	Prune          string `query:"prune" doc:"A selector. Also delete the objects that it matches and the files lack."`
	PruneNamespace string `query:"pruneNamespace" doc:"Prune this namespace alone."`
	Pruned         string `query:"pruned" doc:"From a dry run's answer. Fail unless pruning deletes the same objects."`
	WaitSeconds    int    `query:"waitSeconds" doc:"Wait this long at most for the objects to be reconciled."`
}

type progressInput struct {
	Body List[catalog.Ref]
}

type listInput struct {
	Namespace     string `query:"namespace"`
	AllNamespaces bool   `query:"allNamespaces"`
	Selector      string `query:"selector" doc:"Labels to match, such as rack=7,!spare."`
	View          string `query:"view" enum:"objects,table" default:"objects"`
}

// Named is the input of a route about one object.
type Named struct {
	Name      string `path:"name"`
	Namespace string `query:"namespace"`
}

type deleteInput struct {
	Named
	Reason string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
}

type deleteSelectedInput struct {
	Namespace string `query:"namespace"`
	Selector  string `query:"selector" doc:"Labels to match, such as rack=7,!spare. It must not be empty."`
	DryRun    bool   `query:"dryRun" doc:"Report what would change, and store nothing."`
	Reason    string `query:"reason" doc:"For the audit trail, and for the other person if it takes two."`
}

type getInput struct {
	Named
	View string `query:"view" enum:"objects,table,manifest" default:"objects" doc:"With manifest: YAML and version."`
	Node string `query:"node" doc:"For the manifest of a ControlPlane, its node."`
}

func (s *server) addCatalog(a routes) {
	apply := operation("apply", "POST /apply", "Store the documents of a YAML or JSON file, all or none")
	handle(a, apply, func(ctx context.Context, in *applyInput) (*catalog.Result, error) {
		files, err := in.files()
		if err != nil {
			return nil, err
		}
		return s.Catalog.ApplyAndWait(ctx, files, catalog.Options{
			DryRun:  in.DryRun,
			Force:   in.Force,
			Node:    in.Node,
			Reason:  in.Reason,
			Version: in.Version,

			Prune:          in.Prune,
			PruneNamespace: in.PruneNamespace,
			Pruned:         in.Pruned,
		}, in.WaitSeconds)
	})

	progress := operation("progress", "POST /progress", "Say how far applied objects have come")
	handle(a, progress, func(ctx context.Context, in *progressInput) (List[catalog.Progress], error) {
		items, err := s.Catalog.Progress(ctx, in.Body.Items)
		return List[catalog.Progress]{Items: items}, err
	})

	handle(a, operation("search", "GET /search", "Find an address, a MAC or a name, or part of one, in every namespace"),
		func(ctx context.Context, in *struct {
			Text string `query:"text"`
		},
		) (List[*catalog.Match], error) {
			matches, err := s.Catalog.Search(ctx, in.Text)
			return List[*catalog.Match]{Items: matches}, err
		})

	handle(a, operation("list-kinds", "GET /kinds", "List the kinds of object"),
		func(ctx context.Context, _ *struct{}) (List[catalog.Names], error) {
			err := identity.Require(ctx, identity.Viewer, "list the kinds")
			return List[catalog.Names]{Items: s.Catalog.Names()}, err
		})

	handle(a, operation("get-schema", "GET /schema", "Read the JSON Schema of all that apply takes"),
		func(ctx context.Context, _ *struct{}) (map[string]any, error) { return s.Catalog.SchemaOfAll(ctx) })

	for _, kind := range s.Catalog.Kinds() {
		s.addKind(a, kind)
	}
}

func (s *server) addKind(a routes, kind catalog.Kind) {
	all := "/" + kind.Plural
	one := "/" + kind.Plural + "/{name}"
	ref := func(namespace, name string) catalog.Ref {
		return catalog.Ref{Kind: kind.Name, Namespace: namespace, Name: name}
	}

	handle(a, operation("list-"+kind.Plural, "GET "+all, "List "+kind.Plural),
		func(ctx context.Context, in *listInput) (any, error) {
			query := catalog.Query{Ref: ref(in.Namespace, ""), AllNamespaces: in.AllNamespaces, Selector: in.Selector}
			return s.list(ctx, kind, query, in.View == "table")
		})

	handle(a, operation("get-"+kind.Plural, "GET "+one, "Read one "+kind.Name),
		func(ctx context.Context, in *getInput) (any, error) {
			if in.View == "manifest" {
				return s.Catalog.Edit(ctx, catalog.Ref{Kind: kind.Name, Namespace: in.Namespace, Name: in.Name, Node: in.Node})
			}
			items, err := s.Catalog.List(ctx, catalog.Query{Ref: ref(in.Namespace, in.Name)})
			if err != nil || in.View == "table" {
				return kind.Table(items, false), err
			}
			return items[0].Object, nil
		})

	if kind.Delete != nil && kind.Namespaced {
		handle(a, operation("delete-selected-"+kind.Plural, "DELETE "+all, "Delete the "+kind.Plural+" that labels select"),
			func(ctx context.Context, in *deleteSelectedInput) (*catalog.Result, error) {
				query := catalog.Query{Ref: ref(in.Namespace, ""), Selector: in.Selector}
				return s.Catalog.DeleteSelected(ctx, query, catalog.Options{DryRun: in.DryRun, Reason: in.Reason})
			})
	}
	if kind.Delete != nil {
		handle(a, operation("delete-"+kind.Plural, "DELETE "+one, "Delete one "+kind.Name),
			func(ctx context.Context, in *deleteInput) (catalog.Change, error) {
				return s.Catalog.Delete(ctx, ref(in.Namespace, in.Name), in.Reason)
			})
	}
}

// list answers with a kind's objects, or with their table. A kind that has pages is written as they are read,
// for as long as the caller's credential lasts.
func (s *server) list(ctx context.Context, kind catalog.Kind, query catalog.Query, asTable bool) (any, error) {
	if kind.Pages == nil {
		items, err := s.Catalog.List(ctx, query)
		if asTable {
			return kind.Table(items, query.AllNamespaces), err
		}
		objects := make([]any, len(items))
		for i, item := range items {
			objects[i] = item.Object
		}
		return List[any]{Items: objects}, err
	}
	ctx, _ = s.Auth.WhileValid(ctx) // it ends with the request
	items, err := s.Catalog.Stream(ctx, query)
	if err != nil {
		return nil, err
	}
	opening := `{"items":[`
	if asTable {
		columns, _ := json.Marshal(kind.Table(nil, query.AllNamespaces).Columns) // of strings
		opening = `{"columns":` + string(columns) + `,"rows":[`
	}
	return streamedList{opening, func(yield func(any, error) bool) {
		for item, err := range items {
			member := item.Object
			if asTable {
				member = kind.Table([]catalog.Item{item}, query.AllNamespaces).Rows[0]
			}
			if !yield(member, err) {
				return
			}
		}
	}}, nil
}

// file reads a body that must be one file.
func (u Upload) file() (manifest.File, error) {
	files, err := u.files()
	if len(files) != 1 {
		return manifest.File{}, cmp.Or[error](err, fault.New(fault.InvalidArgument, "send one file"))
	}
	return files[0], nil
}

// files reads a body that is one file, or a multipart form of several.
func (u Upload) files() ([]manifest.File, error) {
	body := u.RawBody
	mediaType, parameters, _ := mime.ParseMediaType(u.ContentType) // a type that cannot be read is not a form
	if mediaType != "multipart/form-data" {
		return []manifest.File{{Name: "body", Content: body}}, nil
	}
	var files []manifest.File
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a form that is cut short gives a wrapped EOF
			return files, nil
		}
		if len(files) == manifest.MostDocuments {
			return nil, fault.New(fault.InvalidArgument,
				"the form has more than %d files; send it in parts", manifest.MostDocuments)
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(part)
		}
		if err != nil {
			return nil, errors.Join(fault.New(fault.InvalidArgument, "the multipart form is malformed or cut short"), err)
		}
		// Not part.FileName, which drops the folder: the name is only shown, never opened.
		_, disposition, _ := mime.ParseMediaType(part.Header.Get("Content-Disposition")) // the name is optional
		files = append(files, manifest.File{Name: cmp.Or(disposition["filename"], part.FormName()), Content: content})
	}
}
