package netplan

import (
	"errors"
	"slices"
	"strings"
	"text/template/parse"
)

// commentScanner follows a template's text as YAML would, far enough to know where its comments are.
type commentScanner struct {
	inComment bool
	quote     byte // that is open
	last      byte // the character before, or 0 at the start of a line
	lastMark  byte // the last one that is no space
}

// dropActions removes the actions that stand in YAML comments, so that a line which is commented out asks for nothing.
// One that sets a variable stays, as later lines may use it.
func (c *commentScanner) dropActions(block *parse.ListNode) {
	if block == nil {
		return
	}
	var kept []parse.Node
	for _, node := range block.Nodes {
		action, isAction := node.(*parse.ActionNode)
		prints := isAction && len(action.Pipe.Decl) == 0
		if prints && c.inComment {
			continue
		}
		kept = append(kept, node)
		if prints {
			c.read([]byte("x"))
		}
		if text, isText := node.(*parse.TextNode); isText {
			c.read(text.Text)
		}
		if branch := branchOf(node); branch != nil {
			otherwise := *c
			c.dropActions(branch.List)
			otherwise.dropActions(branch.ElseList)
			c.inComment = c.inComment && otherwise.inComment
		}
	}
	block.Nodes = kept
}

func (c *commentScanner) read(text []byte) {
	for _, b := range text {
		switch {
		case b == '\n':
			*c = commentScanner{}
			continue
		case c.inComment:
		case c.quote != 0:
			if b == c.quote && c.last != '\\' {
				c.quote = 0
			}
		case b == '#':
			c.inComment = strings.IndexByte("\x00 \t", c.last) >= 0
		case (b == '"' || b == '\'') && strings.IndexByte("\x00:[{,-'", c.lastMark) >= 0:
			c.quote = b
		}
		c.last = b
		if b != ' ' && b != '\t' {
			c.lastMark = b
		}
	}
}

// branchOf returns the parts of an if, range or with, or nil for any other node.
func branchOf(node parse.Node) *parse.BranchNode {
	switch node := node.(type) {
	case *parse.IfNode:
		return &node.BranchNode
	case *parse.RangeNode:
		return &node.BranchNode
	case *parse.WithNode:
		return &node.BranchNode
	}
	return nil
}

// eachCall visits every call below a node.
func eachCall(node parse.Node, visit func(*parse.CommandNode)) {
	var below []parse.Node
	if branch := branchOf(node); branch != nil {
		below = []parse.Node{branch.Pipe, branch.List, branch.ElseList}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			below = node.Nodes
		}
	case *parse.ActionNode:
		below = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		below = []parse.Node{node.Node}
	case *parse.TemplateNode:
		below = []parse.Node{node.Pipe}
	case *parse.PipeNode:
		for i := 0; node != nil && i < len(node.Cmds); i++ {
			visit(node.Cmds[i])
			below = append(below, node.Cmds[i].Args...)
		}
	}
	for _, inner := range below {
		eachCall(inner, visit)
	}
}

var newerFunctions = []string{"address", "label", "value", "secret", "vlan_from_subnet", "mtu_from_subnet"}

// noteCalls fills in Secrets and Newer.
func (t *Template) noteCalls(root *parse.ListNode) (err error) {
	eachCall(root, func(call *parse.CommandNode) {
		function := call.Args[0].String()
		if slices.Contains(newerFunctions, function) || function == "nameservers_from_subnet" && len(call.Args) > 2 {
			t.Newer = append(t.Newer, function)
		}
		if function != "secret" {
			return
		}
		if name, isText := call.Args[len(call.Args)-1].(*parse.StringNode); isText {
			t.Secrets = append(t.Secrets, name.Text)
			return
		}
		err = errors.New(`secret takes a name in quotes, like secret "netplan/wifi", since it is read when you apply`)
	})
	return err
}
