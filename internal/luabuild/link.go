package luabuild

import (
	"io/fs"
	"slices"
)

// cachedGlobals are read once into local variables, which Lua finds much sooner.
var cachedGlobals = []string{"redis.call", "redis.pcall", "pcall", "type"}

// A linker puts the modules of one script together.
type linker struct {
	scriptName string
	modules    []*module
	globals    map[string]*variable
	// lazy is the table of the modules that are not eager. It runs each when it is first asked for it.
	lazy *variable
	// early are the members that are used ahead of their definition, and so are declared at the start of the script.
	early []*node
	// isStale says that a module has turned out not to be flat, so that the work must be done again.
	isStale bool
}

// A member is one of a flat module.
type member struct {
	variable *variable
	// isDeclared says that the script has a declaration of the variable by now.
	isDeclared bool
}

// link returns the script as one block.
func link(sources fs.FS, entry, scriptName string) *node {
	modules := dropUnused(loadModules(sources, entry))
	for {
		l := &linker{scriptName: scriptName, modules: modules, globals: map[string]*variable{}, lazy: &variable{name: "lazy"}}
		if program := l.program(); !l.isStale {
			return program
		}
	}
}

func (l *linker) program() *node {
	var start, body []*node
	for _, name := range cachedGlobals {
		cached := &variable{name: name}
		start = append(start, declaration([]*node{refer(cached)}, []*node{refer(&variable{name: name, global: true})}))
		l.globals[name] = cached
	}
	for _, m := range l.modules {
		m.members = map[string]*member{}
		m.value = &variable{name: m.name}
	}

	for _, m := range eagerOrder(l.modules[0]) {
		if m.isFlat() {
			body = append(body, l.translate(m).parts...)
		} else {
			body = append(body, declaration([]*node{refer(m.value)}, []*node{l.run(m)}))
		}
	}
	if loader := l.loader(); loader != nil {
		start = append(start, declaration([]*node{refer(l.lazy)}, []*node{build(operation, "{ __index = false }")}))
		body = append(body, build(assignment, "@ = @", listOf(build(operation, "setmetatable(@, @).__index", refer(l.lazy), refer(l.lazy))), listOf(loader)))
	}
	body = append(body, l.translate(l.modules[0]).parts...)
	if len(l.early) > 0 {
		start = append(start, declaration(l.early, nil))
	}
	return blockOf(slices.Concat(start, body)...)
}

// run is an expression that runs a module's file.
func (l *linker) run(m *module) *node {
	return build(call, "(@)(@)", functionOf(nil, l.translate(m)), listOf())
}

// loader is the function that runs a lazy module and keeps its value, or nil if there is no such module.
func (l *linker) loader() *node {
	table, name := refer(&variable{name: "table"}), refer(&variable{name: "name"})
	slot := build(operation, "@[@]", table, name)
	var branches []*node
	for _, m := range l.modules {
		if !m.isEager {
			load := build(assignment, "@ = @", listOf(slot), listOf(l.run(m)))
			branches = append(branches, choice(build(operation, "(@ == @)", name, text(m.name)), blockOf(load), blockOf()))
		}
	}
	if branches == nil {
		return nil
	}
	return functionOf([]*node{table, name}, blockOf(append(branches, build(exit, "return @", listOf(slot)))...))
}

func (l *linker) module(name string) *module {
	return l.modules[slices.IndexFunc(l.modules, func(m *module) bool { return m.name == name })]
}

// whole is an expression for a module as a value.
func (l *linker) whole(m *module) *node {
	if m.isFlat() {
		m.isUsedWhole = true
		l.isStale = true
	}
	if m.isEager {
		return refer(m.value)
	}
	return index(refer(l.lazy), text(m.name))
}

// member finds a member of a flat module.
func (l *linker) member(m *module, name string) *member {
	if m.members[name] == nil {
		m.members[name] = &member{variable: &variable{name: m.name + "." + name}}
	}
	return m.members[name]
}

// use refers to a member of a flat module, from anywhere but its definition.
func (l *linker) use(m *module, name string) *node {
	found := l.member(m, name)
	if !found.isDeclared {
		found.isDeclared = true
		found.variable.reassigned = true
		l.early = append(l.early, refer(found.variable))
	}
	return refer(found.variable)
}

func (l *linker) global(name string) *node {
	if name == "SCRIPT" {
		return text(l.scriptName)
	}
	if l.globals[name] == nil {
		l.globals[name] = &variable{name: name, global: true}
	}
	return refer(l.globals[name])
}
