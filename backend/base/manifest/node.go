package manifest

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

func resolve(node *yaml.Node) *yaml.Node {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's own keys, duplicates included, and then those that it merges in with <<.
func pairs(node *yaml.Node) []pair {
	all, sources := ownPairs(node)
	if len(sources) == 0 {
		return all
	}
	taken := map[string]bool{}
	for _, p := range all {
		taken[p.key.Value] = true
	}
	var merge func(sources []*yaml.Node)
	merge = func(sources []*yaml.Node) {
		for _, source := range sources {
			own, further := ownPairs(resolve(source))
			for _, p := range own {
				if !taken[p.key.Value] {
					taken[p.key.Value] = true
					all = append(all, p)
				}
			}
			merge(further)
		}
	}
	merge(sources)
	return all
}

// ownPairs parts a mapping's keys from the mappings that it merges in.
func ownPairs(node *yaml.Node) (own []pair, sources []*yaml.Node) {
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	own = make([]pair, 0, len(node.Content)/2)
	for i := 0; i < len(node.Content); i += 2 {
		key := resolve(node.Content[i])
		value := resolve(node.Content[i+1])
		if merged := mergeSources(key, value); merged != nil {
			sources = append(sources, merged...)
		} else {
			own = append(own, pair{key, value})
		}
	}
	return own, sources
}

// mergeSources returns the mappings that a << key merges. For anything else it returns
// nil, so a << with a wrong value stays a key, and is reported as an unknown one.
func mergeSources(key, value *yaml.Node) []*yaml.Node {
	if key.Value != "<<" || key.Style != 0 {
		return nil
	}
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			return nil
		}
	}
	return sources
}

func child(node *yaml.Node, key string) *yaml.Node {
	for _, p := range pairs(node) {
		if p.key.Value == key {
			return p.value
		}
	}
	return nil
}

func scalarAt(node *yaml.Node, path string) string {
	found, exact := locate(pair{node, node}, path)
	if exact && !isNull(found.value) {
		return found.value.Value
	}
	return ""
}

// locate follows a path such as "spec.ranges[0]" as far as it leads. Keys may hold dots.
func locate(from pair, path string) (found pair, exact bool) {
	path = strings.TrimPrefix(path, ".")
	if path == "" {
		return from, true
	}
	rest, ok := strings.CutPrefix(path, "[")
	if ok && from.value.Kind == yaml.SequenceNode {
		number, rest, _ := strings.Cut(rest, "]")
		i, err := strconv.Atoi(number)
		if err == nil && i >= 0 && i < len(from.value.Content) {
			item := from.value.Content[i]
			return locate(pair{item, resolve(item)}, rest)
		}
	}
	found = from
	for _, p := range pairs(from.value) {
		if within(path, p.key.Value) {
			found, exact = locate(p, path[len(p.key.Value):])
			if exact {
				break
			}
		}
	}
	return found, exact
}

// within reports whether path is parent, or lies beneath it.
func within(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}
