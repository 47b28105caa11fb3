package manifest

import (
	"encoding/binary"
	"strings"
	"weak"

	"go.yaml.in/yaml/v4"
)

// packedTree keeps a document's nodes in a tenth of the memory that the parser gives them. An apply holds all its
// documents to its end, so that a late problem still has its line.
type packedTree struct {
	packed string
	nodes  int
	// unpacked lasts until the next collection, and so serves a run of questions about one document.
	unpacked weak.Pointer[yaml.Node]
}

// pack writes each alias out, which the gauge has bounded.
func pack(root *yaml.Node) packedTree {
	var tree packedTree
	var out []byte
	var write func(*yaml.Node)
	write = func(node *yaml.Node) {
		tree.nodes++
		below := node.Content
		if node.Kind == yaml.AliasNode {
			below = []*yaml.Node{node.Alias}
		}
		for _, number := range [...]int{int(node.Kind), int(node.Style), node.Line, node.Column, len(below)} {
			out = binary.AppendUvarint(out, uint64(number))
		}
		for _, text := range [...]string{node.Tag, node.Value} {
			out = append(binary.AppendUvarint(out, uint64(len(text))), text...)
		}
		for _, inner := range below {
			write(inner)
		}
	}
	write(root)
	tree.packed = string(out)
	return tree
}

// mayHave spares the unpacking for a path whose first key is nowhere in the document.
func (t *packedTree) mayHave(path string) bool {
	if end := strings.IndexAny(path, ".["); end >= 0 {
		path = path[:end]
	}
	return strings.Contains(t.packed, path)
}

func (t *packedTree) root() *yaml.Node {
	root := t.unpacked.Value()
	if root == nil {
		u := unpacker{rest: t.packed, nodes: make([]yaml.Node, t.nodes), links: make([]*yaml.Node, t.nodes)}
		root = u.node()
		t.unpacked = weak.Make(root)
	}
	return root
}

// unpacker takes all of a tree from two allocations.
type unpacker struct {
	rest  string
	nodes []yaml.Node
	links []*yaml.Node
}

func (u *unpacker) number() int {
	value, size := binary.Uvarint([]byte(u.rest[:min(len(u.rest), binary.MaxVarintLen64)]))
	u.rest = u.rest[size:]
	return int(value)
}

func (u *unpacker) text() string {
	length := u.number()
	text := u.rest[:length]
	u.rest = u.rest[length:]
	return text
}

func (u *unpacker) node() *yaml.Node {
	node := &u.nodes[0]
	u.nodes = u.nodes[1:]
	node.Kind, node.Style = yaml.Kind(u.number()), yaml.Style(u.number())
	node.Line, node.Column = u.number(), u.number()
	count := u.number()
	node.Tag, node.Value = u.text(), u.text()
	below := u.links[:count:count]
	u.links = u.links[count:]
	for i := range below {
		below[i] = u.node()
	}
	if node.Kind == yaml.AliasNode {
		node.Alias = below[0]
	} else {
		node.Content = below
	}
	return node
}
