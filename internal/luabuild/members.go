package luabuild

import (
	"reflect"
	"slices"

	"github.com/yuin/gopher-lua/ast"
)

// A definition is a function at the top level of a module: one of its members, or a local one.
type definition struct {
	module  *module
	name    string
	isLocal bool
}

// A usage is what can be reached from a script's entry point.
type usage struct {
	modules []*module
	reached map[*module]bool
	used    map[definition]bool
}

// dropUnused takes the functions that nothing can call out of the modules, and returns the modules that are still needed.
// A lazy module would otherwise bring all its functions, and all the modules that those need.
func dropUnused(modules []*module) []*module {
	u := usage{modules: modules, reached: map[*module]bool{}, used: map[definition]bool{}}
	u.reach(modules[0])
	for _, m := range modules {
		m.statements = slices.DeleteFunc(m.statements, func(s ast.Stmt) bool {
			d, isDefinition := m.definitionIn(s)
			return isDefinition && !u.used[d]
		})
	}
	return slices.DeleteFunc(slices.Clone(modules), func(m *module) bool { return !u.reached[m] })
}

// definitionIn matches "function module.name()" and "local function name()".
func (m *module) definitionIn(statement ast.Stmt) (definition, bool) {
	switch s := statement.(type) {
	case *ast.LocalAssignStmt:
		return definition{m, s.Names[0], true}, len(s.Names) == 1 && isOneFunction(s.Exprs)
	case *ast.FuncDefStmt:
		object, name := memberOf(s.Name.Func)
		table, isName := object.(*ast.IdentExpr)
		return definition{m, name, false}, isName && table.Value == m.table
	}
	return definition{}, false
}

// memberOf matches object.name, and otherwise gives a nil object.
func memberOf(e ast.Expr) (object ast.Expr, name string) {
	if get, ok := e.(*ast.AttrGetExpr); ok {
		if key, ok := get.Key.(*ast.StringExpr); ok {
			return get.Object, key.Value
		}
	}
	return nil, ""
}

func (u *usage) module(name string) *module {
	return u.modules[slices.IndexFunc(u.modules, func(m *module) bool { return m.name == name })]
}

// reach notes that a module runs, and with it all its statements that define no function.
func (u *usage) reach(m *module) {
	if u.reached[m] {
		return
	}
	u.reached[m] = true
	for i, s := range m.statements {
		_, isDefinition := m.definitionIn(s)
		_, name, isImport := importOf(s)
		switch {
		case isImport:
			u.reach(u.module(name))
		case !isDefinition && (m.table == "" || i < len(m.statements)-1): // The last returns the module's table.
			u.scan(m, s)
		}
	}
}

// use notes the definitions of a module that satisfy is.
func (u *usage) use(m *module, is func(definition) bool) {
	u.reach(m)
	for _, s := range m.statements {
		if d, ok := m.definitionIn(s); ok && is(d) && !u.used[d] {
			u.used[d] = true
			// It may be defined more than once.
			for _, other := range m.statements {
				if same, ok := m.definitionIn(other); ok && same == d {
					u.scan(m, other)
				}
			}
		}
	}
}

// scan notes what a statement uses. It goes by names alone, so a variable that hides a module only keeps more.
func (u *usage) scan(m *module, statement ast.Stmt) {
	isObject := map[ast.Expr]bool{}
	eachExpression(reflect.ValueOf(statement), func(e ast.Expr) {
		if object, name := memberOf(e); u.named(m, object) != nil {
			isObject[object] = true
			u.use(u.named(m, object), func(d definition) bool { return !d.isLocal && d.name == name })
		}
		if whole := u.named(m, e); whole != nil && !isObject[e] {
			u.use(whole, func(d definition) bool { return !d.isLocal })
		}
		if local, ok := e.(*ast.IdentExpr); ok {
			u.use(m, func(d definition) bool { return d.isLocal && d.name == local.Value })
		}
	})
}

// named gives the module that an expression in m stands for, or nil.
func (u *usage) named(m *module, e ast.Expr) *module {
	if name, ok := requiredName(e); ok {
		return u.module(name)
	}
	ident, ok := e.(*ast.IdentExpr)
	if !ok {
		return nil
	}
	if ident.Value == m.table {
		return m
	}
	for _, s := range m.statements {
		if alias, name, ok := importOf(s); ok && alias == ident.Value {
			return u.module(name)
		}
	}
	return nil
}
