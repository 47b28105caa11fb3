package manifest

import (
	"fmt"
	"runtime/debug"

	"go.yaml.in/yaml/v4"

	"holdfast/backend/base/text"
)

// The limits on one Read, whatever the number of its files. docs/limits.md states them.
const (
	// LargestInput is in bytes. Ten thousand hosts take about 4 MB.
	LargestInput = 64 << 20
	// MostDocuments also bounds the files.
	MostDocuments = 100_000
	// MostNesting is how deep keys and lists may go.
	MostNesting = 100

	mostEntries = 2_000_000
	mostAliased = 1_000_000
	mostKeys    = 1_000
	mostItems   = 10_000
	longestText = 1 << 20
	// An apply holds up to this much memory for each key or list item of its input, and for each byte.
	bytesPerEntry = 400
	bytesPerByte  = 8
	// mostRemarks is how many problems, and how many warnings, get a place and words.
	mostRemarks = 1_000
)

// TooLarge says what to do about more than LargestInput.
const TooLarge = "the input is larger than 64 MiB; apply it in parts"

// decodeWithinLimits returns the files as UTF-8, or says why they are too much to parse.
func decodeWithinLimits(files []File) (decoded []File, excess string) {
	size := 0
	for _, file := range files {
		size += len(file.Content)
	}
	if size > LargestInput {
		return nil, TooLarge
	}
	entries := 0
	for _, file := range files {
		file.Content = text.Decode(file.Content)
		entries += countEntries(file.Content)
		decoded = append(decoded, file)
	}
	if entries > mostEntries {
		return nil, fmt.Sprintf("the input holds more than %d keys and list items; apply it in parts", mostEntries)
	}
	if needed, has := int64(entries*bytesPerEntry+size*bytesPerByte), debug.SetMemoryLimit(-1); needed > has {
		return nil, fmt.Sprintf("the input would take about %d MB of memory, and the node may use %d MB; apply it in parts",
			needed/1e6, has/1e6)
	}
	return decoded, ""
}

// countEntries counts the punctuation that starts a key or a list item, in YAML or JSON. The parser builds a whole
// document before it shows any of it, at some 200 bytes a node, so this is what keeps 64 MiB of commas from taking
// gigabytes. It may count too many, but no mark stands for more than four nodes.
func countEntries(content []byte) (entries int) {
	inFlow := false // so that `, key: value` counts once
	for i, b := range content {
		switch b {
		case ',', '[', '{':
			entries = entries + 1
			inFlow = true
		case ':', '-', '?':
			// Beyond ASCII there are line breaks too.
			last := i+1 == len(content)
			if last || content[i+1] <= ' ' || content[i+1] > '~' {
				if b != ':' || !inFlow {
					entries++
				}
				inFlow = false
			}
		}
	}
	return entries
}

// extent is a node with its aliases written out. A text counts as a value for each 64 bytes.
type extent struct{ values, depth int }

// gauge measures parsed documents, so that all later work on them is bounded.
type gauge struct {
	anchored map[*yaml.Node]extent
	// aliased counts the values that aliases have repeated.
	aliased int

	// fault is the first node that passed a limit, and message says which.
	fault   *yaml.Node
	message string
}

func (g *gauge) refuse(at *yaml.Node, format string, args ...any) {
	if g.fault == nil {
		g.fault = at
		g.message = fmt.Sprintf(format, args...)
	}
}

var tooDeep = fmt.Sprintf("keys and lists are nested more than %d deep here; check the brackets and the indentation",
	MostNesting)

func (g *gauge) measure(node *yaml.Node) extent {
	if node.Kind == yaml.AliasNode {
		return g.measureAlias(node)
	}
	whole := extent{values: 1 + len(node.Value)/64}
	for i := 0; i < len(node.Content) && g.fault == nil; i++ {
		part := g.measure(node.Content[i])
		whole = extent{whole.values + part.values, max(whole.depth, part.depth+1)}
	}
	switch {
	case len(node.Value) > longestText:
		g.refuse(node, "this value is longer than %d MiB; shorten it, or close its quote", longestText>>20)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*mostKeys:
		g.refuse(node,
			"there are more than %d keys side by side here; check the indentation, and put --- between documents", mostKeys)
	case whole.depth > MostNesting:
		g.refuse(node, "%s", tooDeep)
	}
	if node.Anchor != "" {
		g.anchored[node] = whole
	}
	return whole
}

func (g *gauge) measureAlias(alias *yaml.Node) extent {
	// An anchor comes before its aliases, so one that has not been measured to its end holds this alias.
	target, finished := g.anchored[alias.Alias]
	g.aliased += target.values
	if !finished {
		g.refuse(alias, "the aliases here refer to themselves; write the values out")
	} else if g.aliased > mostAliased {
		g.refuse(alias, "the aliases expand to far more than the input holds, over %d values; "+
			"write the values out, or apply it in parts", mostAliased)
	}
	return target
}
