package inline

import (
	"slices"
	"strconv"
	"strings"
)

// A printer writes source, in which it gives every local variable a name of its own.
type printer struct {
	source strings.Builder
	names  map[*variable]string
}

func (p *printer) print(n *node) {
	switch {
	case n.kind == constant:
		p.source.WriteString(n.form)
	case n.kind == reference:
		p.source.WriteString(p.name(n.variable))
	case n.kind == list || n.kind == block:
		for i, part := range n.parts {
			if p.print(part); n.kind == block {
				p.source.WriteString(";\n")
			} else if i+1 < len(n.parts) {
				p.source.WriteString(", ")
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
		p.source.WriteString(before)
		// A constant that has taken a variable's place cannot be called or indexed as it stands.
		if part.kind == constant && form != "" && strings.ContainsAny(form[:1], "([.") {
			part = build(operation, "(@)", part)
		}
		p.print(part)
	}
	p.source.WriteString(form)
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
