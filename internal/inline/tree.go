package inline

import (
	"slices"
	"strconv"
	"strings"
)

type kind int

// The comments name a node's parts.
const (
	constant  kind = iota // none
	reference             // none
	list                  // the items
	call                  // the function, a list of arguments
	array                 // a list of items
	function              // a list of parameters, a block
	logical               // two operands
	operation             // any operands, which are all evaluated, from the left

	block      // the statements
	local      // a list of variables, a list of values
	assignment // a list of targets, a list of values
	exit       // a list of values
	branch     // a condition, two blocks
	loop       // any expressions and variables, a block
	verbatim   // any
)

// A node is an expression or a statement. It is never changed, so trees can share it.
type node struct {
	kind kind
	// form is the source, with an @ for each part. Lists and blocks have none.
	form     string
	parts    []*node
	variable *variable
}

// A variable is known by its identity and not by its name, so code can move without capturing another.
type variable struct {
	name               string
	global, reassigned bool
	// For one that is never reassigned: the constant or variable that it merely repeats, or the function that it holds.
	alias, function *node
	// expanding says that its function is being inlined, so that a further call is recursion.
	expanding bool
}

const varargs = "..."

var nothing, breakOut = build(constant, "nil"), build(verbatim, "break")

func build(kind kind, form string, parts ...*node) *node {
	return &node{kind: kind, form: form, parts: parts}
}
func listOf(items ...*node) *node       { return build(list, "", items...) }
func blockOf(statements ...*node) *node { return build(block, "", statements...) }
func refer(v *variable) *node           { return &node{kind: reference, variable: v} }

// scoped makes one statement of several.
func scoped(statements ...*node) *node {
	if len(statements) == 1 && statements[0].kind != local && statements[0].kind != exit && statements[0] != breakOut {
		return statements[0]
	}
	return build(verbatim, "do\n@end", blockOf(statements...))
}

func declaration(names, values []*node) *node {
	if len(values) == 0 {
		values = []*node{nothing}
	}
	return build(local, "local @ = @", listOf(names...), listOf(values...))
}

func choice(condition, then, otherwise *node) *node {
	return build(branch, "if @ then\n@else\n@end", condition, then, otherwise)
}

func (n *node) with(parts ...*node) *node { return build(n.kind, n.form, parts...) }

// multiple reports whether n can stand for any number of values.
func (n *node) multiple() bool {
	return n.kind == call || n.kind == reference && n.variable.name == varargs
}

// stable reports whether n has the same value whenever it is evaluated.
func (n *node) stable() bool {
	return n.kind == constant || n.kind == reference && !n.variable.global && !n.variable.reassigned && !n.multiple()
}

// has reports whether n, or anything in it but not in a function of its own, satisfies is.
func (n *node) has(is func(*node) bool) bool {
	return is(n) || n.kind != function && slices.ContainsFunc(n.parts, func(part *node) bool { return part.has(is) })
}

// A printer writes source, in which it gives every local variable a name of its own.
type printer struct {
	strings.Builder
	names map[*variable]string
}

func (p *printer) print(n *node) {
	switch {
	case n.kind == constant:
		p.WriteString(n.form)
	case n.kind == reference:
		p.WriteString(p.name(n.variable))
	case n.kind == list || n.kind == block:
		for i, part := range n.parts {
			if p.print(part); n.kind == block {
				p.WriteString(";\n")
			} else if i+1 < len(n.parts) {
				p.WriteString(", ")
			}
		}
	case n.definition() != nil:
		p.printForm("local function @(@)\n@end", slices.Concat(n.parts[:1], n.parts[1].parts[0].parts)...)
	case n.kind == branch && len(n.parts[2].parts) == 0:
		p.printForm("if @ then\n@end", n.parts[:2]...)
	default:
		p.printForm(n.form, n.parts...)
	}
}

func (p *printer) printForm(form string, parts ...*node) {
	for _, part := range parts {
		var before string
		before, form, _ = strings.Cut(form, "@")
		p.WriteString(before)
		// A constant that has taken a variable's place cannot be called or indexed as it stands.
		if part.kind == constant && form != "" && strings.Contains("([.", form[:1]) {
			part = build(operation, "(@)", part)
		}
		p.print(part)
	}
	p.WriteString(form)
}

func (p *printer) name(v *variable) string {
	if v.global || v.name == varargs {
		return v.name
	}
	if p.names[v] == "" {
		p.names[v] = strings.ReplaceAll(v.name, ".", "_") + "_" + strconv.Itoa(len(p.names))
	}
	return p.names[v]
}

// definition gives the variable of a statement that declares one local function, and otherwise nil.
func (n *node) definition() *variable {
	if n.kind == local && len(n.parts[0].parts) == 1 && n.parts[1].parts[0].kind == function {
		return n.parts[0].parts[0].variable
	}
	return nil
}
