package manifest

import "go.yaml.in/yaml/v4"

// Source is a file in another format, such as a spreadsheet, from which a caller builds typed documents itself.
type Source struct {
	file    string
	remarks *remarks
}

// NewSource returns the source for a file's name.
func NewSource(file string) *Source { return &Source{file: file, remarks: &remarks{}} }

// Document returns a document with no content. Its problems point at a line of the source, and name no field path.
func (s *Source) Document(kind, object string, line int) *Document {
	root := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	return &Document{File: s.file, Kind: kind, Object: object, tree: pack(root), remarks: s.remarks, pathless: true}
}
