package netplan

import (
	"fmt"
	"regexp"
	"strconv"
	"text/template"
	"text/template/parse"
)

// A render is bounded by counting work, not seconds, so that a template fails
// or passes alike on every node.
const (
	maxTemplateBytes = 64 << 10
	maxOutputBytes   = 64 << 10
	usualOutputBytes = 2 << 10
	maxWork          = 512 << 10 // bytes of template run and of strings built
	maxStringBytes   = 4 << 10
	maxAddresses     = 256
	blockOverhead    = 32 // so that an empty loop is not free
)

type limitError string

func (e limitError) Error() string { return string(e) }

const (
	errWork   = limitError("the template does too much work; check its loops and recursion")
	errOutput = limitError("the template's output is larger than 64 KiB; check its loops")
	errString = limitError("the template builds a string that is too long; check its print and printf calls")
)

type budget struct {
	work   int
	output []byte
}

func (b *budget) Write(text []byte) (int, error) {
	if len(b.output)+len(text) > maxOutputBytes {
		return 0, errOutput
	}
	b.output = append(b.output, text...)
	return len(text), nil
}

// spendFunction is unknown to the parser, so only meter can call it.
const spendFunction = "_spend"

// functions replaces every builtin that can grow a string with a bounded one.
func (b *budget) functions() template.FuncMap {
	return template.FuncMap{
		spendFunction: func(work int) (string, error) { return "", b.spend(work) },
		"printf":      b.printf,
		"print":       b.bounded(fmt.Sprint),
		"println":     b.bounded(fmt.Sprintln),
		"html":        b.bounded(template.HTMLEscaper),
		"js":          b.bounded(template.JSEscaper),
		"urlquery":    b.bounded(template.URLQueryEscaper),
	}
}

func (b *budget) spend(work int) error {
	b.work += work
	if b.work > maxWork {
		return errWork
	}
	return nil
}

func (b *budget) bounded(build func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		size := 0
		for _, arg := range args {
			if text, ok := arg.(string); ok {
				size += len(text)
			}
		}
		if size > maxStringBytes {
			return "", errString
		}
		text := build(args...)
		return text, b.spend(len(text))
	}
}

var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*(\*|\d{4})`)

func (b *budget) printf(format string, args ...any) (string, error) {
	if len(format) > maxStringBytes || wideVerb.MatchString(format) {
		return "", errString
	}
	return b.bounded(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
}

// meter makes block, and every block inside it, pay for its own length each
// time that it runs.
func meter(block *parse.ListNode) {
	if block == nil {
		return
	}
	work := blockOverhead
	for _, node := range block.Nodes {
		branch := branchOf(node)
		if branch == nil {
			work += len(node.String())
			continue
		}
		work += len(branch.Pipe.String())
		meter(branch.List)
		meter(branch.ElseList)
	}
	call := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{
		parse.NewIdentifier(spendFunction),
		&parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(work), Text: strconv.Itoa(work)},
	}}
	pipe := &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{call}}
	block.Nodes = append([]parse.Node{&parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}}, block.Nodes...)
}
