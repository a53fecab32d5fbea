package inline

import (
	"fmt"
	"slices"
	"strings"
)

// A parser reads the plain part of Lua 5.1 that our scripts are written in, and local variables with names like
// module.member. It panics on the rest, such as methods, do and repeat blocks, long strings and comments, exponents,
// and tables that have keys in brackets or mix items with fields.
type parser struct {
	tokens []string
	// scope holds the visible variables, innermost last.
	scope []*variable
}

func parse(source string) *node {
	p := parser{tokens: tokenize(source)}
	program := p.block()
	p.expect("")
	return program
}

func (p *parser) peek(ahead int) string {
	if ahead < len(p.tokens) {
		return p.tokens[ahead]
	}
	return ""
}

func (p *parser) next() string {
	token := p.peek(0)
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return token
}

func (p *parser) at(tokens ...string) bool { return slices.Contains(tokens, p.peek(0)) }

func (p *parser) accept(token string) bool { return p.at(token) && p.next() == token }

func (p *parser) expect(token string) {
	if !p.accept(token) {
		p.fail()
	}
}

func (p *parser) fail() {
	panic(fmt.Sprintf("unsupported Lua at %q", strings.Join(p.tokens[:min(8, len(p.tokens))], " ")))
}

func (p *parser) separated(item func() *node) *node {
	items := []*node{item()}
	for p.accept(",") && !p.at("}") {
		items = append(items, item())
	}
	return listOf(items...)
}

func (p *parser) newVariable() *node {
	name := p.next()
	if p.accept(".") {
		name += "." + p.next()
	}
	return refer(&variable{name: name})
}

func (p *parser) declare(names []*node) {
	for _, name := range names {
		p.scope = append(p.scope, name.variable)
	}
}

// block reads statements, to which the given variables are visible too.
func (p *parser) block(names ...*node) *node {
	outer := len(p.scope)
	p.declare(names)
	var statements []*node
	for !p.at("", "end", "else", "elseif") {
		statements = append(statements, p.statement())
	}
	p.scope = p.scope[:outer]
	return blockOf(statements...)
}

func (p *parser) body(opener string, names ...*node) *node {
	p.expect(opener)
	body := p.block(names...)
	p.expect("end")
	return body
}

func (p *parser) statement() *node {
	switch {
	case p.accept("local"):
		return p.local()
	case p.accept("function"):
		target := build(operation, "@"+p.peek(1)+p.peek(2), p.primary())
		p.expect(".")
		p.next()
		return build(assignment, "@ = @", listOf(target), listOf(p.function()))
	case p.accept("if"):
		return p.branch()
	case p.accept("while"):
		return build(loop, "while @ do\n@end", p.expression(), p.body("do"))
	case p.accept("for"):
		names, how := p.separated(p.newVariable), p.next()
		return build(loop, "for @ "+how+" @ do\n@end", names, p.separated(p.expression), p.body("do", names.parts...))
	case p.accept("break"):
		return breakOut
	case p.accept("return"):
		return build(exit, "return @", p.values("", "end", "else", "elseif"))
	}
	targets := p.separated(p.suffixed)
	if !p.at("=") && targets.parts[0].kind == call {
		return targets.parts[0]
	}
	p.expect("=")
	for _, target := range targets.parts {
		if target.kind == reference {
			target.variable.reassigned = true
		}
	}
	return build(assignment, "@ = @", targets, p.separated(p.expression))
}

func (p *parser) local() *node {
	if p.accept("function") {
		name := []*node{p.newVariable()}
		p.declare(name)
		return declaration(name, []*node{p.function()})
	}
	names, values := p.separated(p.newVariable), listOf()
	if p.accept("=") {
		values = p.separated(p.expression)
	}
	p.declare(names.parts)
	return declaration(names.parts, values.parts)
}

func (p *parser) branch() *node {
	condition := p.expression()
	p.expect("then")
	then := p.block()
	switch {
	case p.accept("elseif"):
		return choice(condition, then, blockOf(p.branch()))
	case p.accept("end"):
		return choice(condition, then, blockOf())
	}
	return choice(condition, then, p.body("else"))
}

// function gives every function a last statement that returns.
func (p *parser) function() *node {
	p.expect("(")
	parameters := listOf()
	if !p.at(")") {
		parameters = p.separated(p.newVariable)
	}
	body := p.body(")", parameters.parts...).parts
	if len(body) == 0 || body[len(body)-1].kind != exit {
		body = append(body, build(exit, "return @", listOf()))
	}
	return build(function, "function(@)\n@end", parameters, blockOf(body...))
}

// values reads a list, which is empty if one of the closers comes first.
func (p *parser) values(closers ...string) *node {
	if p.at(closers...) {
		return listOf()
	}
	return p.separated(p.expression)
}

func (p *parser) expression() *node {
	return p.chain("or", func() *node { return p.chain("and", p.operation) })
}

func (p *parser) chain(operator string, operand func() *node) *node {
	left := operand()
	for p.accept(operator) {
		left = build(logical, "@ "+operator+" @", left, operand())
	}
	return left
}

// operation leaves precedence to Lua, since only the order of the operands matters here.
func (p *parser) operation() *node {
	var form []string
	var operands []*node
	for {
		for p.at("not", "-") {
			form = append(form, p.next())
		}
		form, operands = append(form, "@"), append(operands, p.operand())
		if !p.at("+", "-", "*", "/", "%", "^", "..", "==", "~=", "<", "<=", ">", ">=") {
			break
		}
		form = append(form, p.next())
	}
	if len(form) == 1 {
		return operands[0]
	}
	return build(operation, strings.Join(form, " "), operands...)
}

func (p *parser) operand() *node {
	switch {
	case p.accept("#"):
		return build(operation, "#@", p.operand())
	case p.accept("function"):
		return p.function()
	case p.accept("{"):
		table := p.table()
		p.expect("}")
		return table
	case p.at("nil", "true", "false") || strings.IndexAny(p.peek(0), `'"`+digits) == 0:
		return build(constant, p.next())
	}
	return p.suffixed()
}

func (p *parser) table() *node {
	if p.peek(1) != "=" || p.at("}") {
		return build(array, "{@}", p.values("}"))
	}
	var fields []string
	values := p.separated(func() *node {
		fields = append(fields, p.next()+" = @")
		p.expect("=")
		return p.expression()
	})
	return build(operation, "{"+strings.Join(fields, ", ")+"}", values.parts...)
}

func (p *parser) suffixed() *node {
	n := p.primary()
	for {
		switch {
		case p.accept("."):
			n = build(operation, "@."+p.next(), n)
		case p.accept("["):
			n = build(operation, "@[@]", n, p.expression())
			p.expect("]")
		case p.accept("("):
			n = build(call, "@(@)", n, p.values(")"))
			p.expect(")")
		default:
			return n
		}
	}
}

func (p *parser) primary() *node {
	if p.accept("(") {
		inner := p.expression()
		p.expect(")")
		return build(operation, "(@)", inner)
	}
	if strings.IndexFunc(p.peek(0), isWordy) != 0 && (!p.at(varargs) || p.peek(1) != ")") {
		p.fail()
	}
	name := p.next()
	member := name + p.peek(0) + p.peek(1)
	for _, v := range slices.Backward(p.scope) {
		if v.name == name {
			return refer(v)
		} else if v.name == member && p.accept(".") {
			p.next()
			return refer(v)
		}
	}
	return refer(&variable{name: name, global: true})
}
