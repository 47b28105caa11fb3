package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"holdfast/backend/base/manifest"
	"holdfast/backend/wire"
)

// PrintList writes what Print would for a list in JSON or YAML, and holds only one item at a time.
func (c *CLI) PrintList(each func(visit func(json.RawMessage) error) error) error {
	count := 0
	err := each(func(item json.RawMessage) error {
		text, err := c.listItem(item, count == 0)
		count++
		fmt.Fprint(c.Stdout, text)
		return err
	})
	switch {
	case err != nil:
		return err
	case count == 0:
		return c.Print(wire.List[any]{Items: []any{}}, nil)
	case c.Output == "json":
		fmt.Fprint(c.Stdout, "\n  ]\n}\n")
	}
	return nil
}

func (c *CLI) listItem(item json.RawMessage, isFirst bool) (string, error) {
	if c.Output == "yaml" {
		text, err := manifest.YAML(wire.List[json.RawMessage]{Items: []json.RawMessage{item}})
		if !isFirst {
			text = strings.TrimPrefix(text, "items:\n")
		}
		if strings.HasSuffix(text, "\n...\n") { // it ends a document whose last text keeps its empty lines
			text = strings.TrimSuffix(text, "...\n")
		}
		return text, err
	}
	out := bytes.NewBufferString(",\n    ")
	if isFirst {
		out = bytes.NewBufferString("{\n  \"items\": [\n    ")
	}
	err := json.Indent(out, item, "    ", "  ")
	return out.String(), err
}
