package luabuild

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A printer writes source, in which no local variable has the name of another that is in scope.
type printer struct {
	source strings.Builder
	names  map[*variable]string
	// taken counts, for each name, the variables that have it and are in scope.
	taken map[string]int
	// at is where the line that is being written came from, and noted the last such place that has been written down.
	at, noted string
}

func format(program *node) string {
	p := printer{names: map[*variable]string{}, taken: map[string]int{}}
	p.print(program)
	return p.source.String()
}

// write ends a line with a comment that says where it came from, unless the last such comment holds for it too.
func (p *printer) write(s string) {
	for line := range strings.Lines(s) {
		code, endsLine := strings.CutSuffix(line, "\n")
		p.source.WriteString(code)
		if !endsLine {
			return
		}
		if p.at != "" && p.at != p.noted {
			p.source.WriteString(" -- " + p.at)
			p.noted = p.at
		}
		p.at = ""
		p.source.WriteByte('\n')
	}
}

func (p *printer) print(n *node) {
	if p.at == "" {
		p.at = n.at
	}
	switch {
	case n.kind == constant:
		p.write(n.form)
	case n.kind == reference:
		p.write(p.name(n.variable))
	case n.kind == block:
		outer := maps.Clone(p.taken)
		for _, statement := range n.parts {
			p.print(statement)
			p.write(";\n")
		}
		p.taken = outer
	case n.kind == list:
		for i, item := range n.parts {
			if i > 0 {
				p.write(", ")
			}
			p.print(item)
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
		p.write(before)
		// Lua can call or index a literal only in parentheses.
		isLiteral := part.kind == constant || part.kind == array || part.kind == function
		if isLiteral && form != "" && strings.ContainsAny(form[:1], "([.:") {
			part = build(operation, "(@)", part)
		}
		p.print(part)
	}
	p.write(form)
}

// name numbers the variables of each name apart, so that a change to the sources renames few others. It uses a number
// again in the next block, since Redis keeps every distinct name in the table through which all strings of all calls go.
func (p *printer) name(v *variable) string {
	if v.global || v.name == varargs {
		return v.name
	}
	if p.names[v] == "" {
		stem := strings.ReplaceAll(v.name, ".", "_")
		p.taken[stem]++
		p.names[v] = stem + "_" + strconv.Itoa(p.taken[stem])
	}
	return p.names[v]
}
