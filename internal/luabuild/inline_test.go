package luabuild_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/fstest"

	lua "github.com/yuin/gopher-lua"

	"github.com/yoke/yoke/internal/luabuild"
	. "github.com/yoke/yoke/internal/testenv"
)

// traced makes a program return what it has passed to say, which returns its arguments, and what it would have returned.
func traced(source string) string {
	return `local said = ''
local function say(...)
  for i = 1, select('#', ...) do said = said .. tostring((select(i, ...))) .. ' ' end
  said = said .. '| '
  return ...
end
local function program() ` + source + `
end
say(program())
return said`
}

// check holds the inlined program, in Redis and in the fake's Lua, to what the source does in Redis. stay is how
// many functions must be left.
func check(t *testing.T, server *Redis, source string, stay int) {
	t.Helper()
	inlined, fake := Must(build(source, nil)), lua.NewState()
	defer fake.Close()
	want := Must(server.Admin.Eval(t.Context(), traced(source), nil).Text())
	Equal(t, "what Redis makes of\n"+source, Must(server.Admin.Eval(t.Context(), traced(inlined), nil).Text()), want)
	OK(t, fake.DoString(traced(inlined)))
	Equal(t, "what the fake makes of\n"+source, fake.ToString(-1), want)
	Equal(t, "functions left of\n"+source, strings.Count(inlined, "function"), stay)
}

func TestProgramsKeepTheirMeaning(t *testing.T) {
	server := NewRedis(t)
	for name, c := range map[string]struct {
		source string
		stay   int
	}{
		"an early return":           {source: "local function f(n) if n > 1 then return 'big' end say(n) end say(f(1)) say(f(2))"},
		"a return to a return":      {source: "local function f(n) if n then return 1, 2 end end local function g(n) return f(n) end say(g()) return g(1)"},
		"a call inside a loop":      {source: "local function f(i) if i == 2 then return end say(i) end for i = 1, 4 do f(i) if i == 3 then break end end"},
		"a loop inside a call":      {source: "local function f() for i = 1, 3 do if i == 2 then break end say(i) end return 9 end say(f(), f())"},
		"names that would capture":  {source: "local x = 1 local function f(y) return x + y end local x, y = 10, 20 say(f(x), x, y)"},
		"a parameter that changes":  {source: "local function f(n) n = n + 1 return n end local n = 1 say(f(n), n)"},
		"an argument that changes":  {source: "local n = 1 local function f(m) n = n + 1 return m end say(f(n), f(n))"},
		"too many and too few":      {source: "local function f(a, b) return b, a end say(f(1)) say(f(1, 2, say(3))) say(f(say(4, 5, 6)))"},
		"a length before a call":    {source: "local t = {} local function f() t[#t + 1] = 0 return 10 end say(#t + f(), #t)"},
		"a key before a call":       {source: "local t = {} local function f() t[#t + 1] = 'f' return 'v' end t[#t + 1] = f() say(#t, t[1])"},
		"tables":                    {source: "local function f() return 1, 2 end local t, u = { f(), f() }, { a = f(), b = say(3), } say(#t, u.a, (f()))"},
		"short circuits":            {source: "local function f(v) say(v) return v, 0 end say(f(false) and f(1), f(2) or f(3), nil or f(4)) say(1 and f(5))"},
		"precedence":                {source: "local function f(n) return n + 1 end say(2 * f(1) ^ 2, -f(1) % 3, not f(1) == false, f(1) .. f(2))"},
		"later conditions":          {source: "local function f(v) return say(v) end if f(nil) then say(1) elseif f(2) then say(3) elseif f(4) then end"},
		"varargs":                   {source: "local function f(a, ...) say(a, ...) end f(1) f(1, 2, 3)"},
		"a function as an argument": {source: "local function each(visit) for i = 1, 2 do visit(i) end end each(function(i) if i > 1 then say(i) end end)"},
		"an optional argument":      {source: "local function f(g, t) return g and g(t.x) or t and t.y end say(f()) say(f(function(x) return x end, { x = 1 }))"},
		"constants as tables":       {source: "local function f(t, use) if use then t.x = t[1] t() end end f(nil, say(false))"},
		"a swap":                    {source: "local a, b, t = 1, 2, {} a, b = b, a say(a, b) a = t.x and b say(a)"},
		"a nil after a jump":        {source: "local function f() local a, b = say(1) or nil, nil return a, b end local t = { f } say(t[1]())", stay: 1},
		"empty varargs":             {source: "local function f(...) say(say(1, 2), ...) end f()"},
		"values after a function":   {source: "local function f() return function() end, say(1) end local g = f() g()", stay: 1},
		"members":                   {source: "local m = {} function m.f() return 1 end say(m.f())", stay: 1},
		"strings and comments":      {source: "local a = '@ -- \\' \\\\' -- it's\nsay(a, \"'\", 1.5, 1 .. 2)"},

		"methods":                   {source: "local function f(s) return s:upper(), ('%d'):format(1) end say(f('a'))"},
		"mixed tables":              {source: "local function f(n) return say(n), 0 end local t = { f(1), a = f(2), [f(3)] = 4, none = nil, f(5) } say(#t, t.a, t[3])"},
		"long strings and comments": {source: "--[[\nsay(1)\n--]] say([[a\n'b']], 1 --[[ why ]] + 1, '\\0\\200' == '\\0')"},
		"blocks and repeat":         {source: "local function f() do return 1 end end local n = 0 repeat local m = n + f() n = m until m > 2 say(n)"},
		"keywords as keys":          {source: "local t = { ['end'] = 1, ['a b'] = 2 } say(t['end'], t['a b'], - -1)"},

		"varargs in a table":    {"local function f(...) return #{ ... }, (...) end say(f(4, 5))", 1},
		"a method's definition": {"local t = { n = 1 } function t:add(m) return self.n + m end say(t:add(2))", 1},
		"recursion":             {"local function f(n) if n > 0 then say(n) f(n - 1) end end f(3)", 1},
		"a return from a loop":  {"local function f() for i = 1, 2 do return i end end say(f())", 1},
		"the head of a loop":    {"local n = 0 local function f() n = n + 1 return n end while f() < 3 do say(n) end", 1},
		"uncounted varargs":     {"local function f(...) say(...) end f(say(1, 2))", 1},
		"a function as a value": {"local function g() return 1 end local function f() return g() end local t = { f } say(t[1](), f())", 1},
		"a reassigned function": {"local f = function() return 1 end say(f()) f = function() return 2 end say(f())", 2},
		"closures":              {"local function new(n) return function() n = n + 1 return n end end local a, b = new(0), new(5) say(a(), a(), b())", 2},
	} {
		t.Run(name, func(t *testing.T) { check(t, server, c.source, c.stay) })
	}
}

// A generator writes programs whose every step shows in what they say. Their values are numbers, false and nil.
type generator struct {
	*rand.Rand
	functions int
}

func (g *generator) pick(options ...string) string { return options[g.IntN(len(options))] }

// fill puts an expression for each @ in form, and a list for each $.
func (g *generator) fill(form string, depth int) string {
	var filled strings.Builder
	for _, r := range form {
		switch r {
		case '@':
			filled.WriteString(g.expression(depth))
		case '$':
			filled.WriteString(g.fill(g.pick("", "@", "@, @", "@, @, @"), depth))
		default:
			filled.WriteRune(r)
		}
	}
	return filled.String()
}

func (g *generator) callee() string {
	if i := g.IntN(g.functions + 1); i < g.functions {
		return fmt.Sprint("f", i)
	}
	return "say"
}

func (g *generator) expression(depth int) string {
	if depth == 0 {
		return g.pick("a", "b", "nil", "false", "7", "t.n", "#t", "say(false)", "say()", fmt.Sprint("say(", g.IntN(100), ")"))
	}
	call := g.callee() + "($)"
	return g.fill(g.pick("@", call, call, call, "(@)", "(@ or @)", "(@ and @)", "(@ or 0) + (@ or 0)", "(@ == @ and @ or @)", "(not (@) and @)", "#{ 1, (@ or 0) }"), depth-1)
}

func (g *generator) block(depth int) string {
	var block strings.Builder
	for range 1 + g.IntN(3) {
		form := g.pick("local a = @", "local b, a = @, @", "local a, b = @", "a = @", "b = @ and @", "a, b = @, @", "t.n = @", "t[#t + 1] = (@ or 0)", g.callee()+"($)")
		block.WriteString(g.fill(form, 2) + "\n")
		if depth > 0 && g.IntN(3) == 0 {
			fmt.Fprintf(&block, "if %s then\n%selse\n%send\n", g.expression(2), g.block(depth-1), g.block(depth-1))
		}
	}
	if g.IntN(2) == 0 {
		block.WriteString(g.fill("return $\n", 1))
	}
	return block.String()
}

func TestRandomProgramsKeepTheirMeaning(t *testing.T) {
	server := NewRedis(t)
	for seed := range uint64(200) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		source := "local t, a, b = {}, 1, nil\n"
		for ; g.functions < 2; g.functions++ {
			source += fmt.Sprintf("local function f%d(%s)\n%send\n", g.functions, g.pick("", "a", "a, b"), g.block(1))
		}
		// In a function, since Lua leaves open when an operator reads a variable of its own function that a call changes.
		check(t, server, source+"local function last()\n"+g.block(1)+"end return last()", 0)
	}
}

func build(source string, modules map[string]string) (string, error) {
	sources := fstest.MapFS{"main.lua": {Data: []byte(source)}}
	for name, text := range modules {
		sources["lib/"+name+".lua"] = &fstest.MapFile{Data: []byte(text)}
	}
	return luabuild.Build(sources, "main.lua", "main")
}

func TestALazyModuleBringsOnlyWhatIsUsed(t *testing.T) {
	modules := map[string]string{
		"lazy": `local m = {} local function helper() return 'kept' end function m.used() return m.inner() end
			function m.inner() return helper() end function m.unused() return require('far').x .. 'dropped' end return m`,
		"far": "local m = {} m.x = 'dropped' return m",
	}
	script := Must(build("if say(1) then say(require('lazy').used()) end", modules))
	Equal(t, "whether unused code is left", strings.Contains(script, "dropped"), false)
	Equal(t, "result", Must(NewRedis(t).Admin.Eval(t.Context(), traced(script), nil).Text()), "1 | kept | | ")
	Contains(t, Must(build("if say(1) then say(require('lazy')[say('unused')]()) end", modules)), "dropped")
}

func TestModulesWorkAsRequireHasThem(t *testing.T) {
	server := NewRedis(t)
	modules := map[string]string{
		"plain":   "local m={} m.N=2 function m.twice(n) return m.N*n end return m",
		"forward": "local m = {} function m.first() return m.second() + require('back').n end function m.second() return 1 end return m",
		"back":    "local forward = require 'forward' local m = {} m.n = forward.second() return m",
		"state":   "say('loaded') local m = {} m.n = 0 function m.bump() m.n = m.n + 1 return m.n end return m",
		"value":   "return function() return SCRIPT end",
		"a":       "local b = require('b') return 1",
		"b":       "local a = require('a') return 2",
	}
	for source, want := range map[string]string{
		"local   other = require \"plain\" say(other.twice(4))":                                                "8 | | ",
		"local plain = require('plain') local name = 'twice' say(plain[name](1))":                              "2 | | ",
		"local back = require('back') say(require('forward').first())":                                         "2 | | ",
		"local state = require('state') say(state.bump(), state.bump(), state.n)":                              "loaded | 1 2 2 | | ",
		"say(0) if say(false) then require('plain') end say(require('state').bump(), require('state').bump())": "0 | false | loaded | 1 2 | | ",
		"local value = require('value') say(value())":                                                          "main | | ",
	} {
		Equal(t, source, Must(server.Admin.Eval(t.Context(), traced(Must(build(source, modules))), nil).Text()), want)
	}
	for source, want := range map[string]string{
		"if x then": "main.lua", "require('nothing')": "lib/nothing.lua", "\nrequire(name)": "main.lua:2", "local a = require('a')": "requires itself",
	} {
		Fails(t, Err(build(source, modules)), want)
	}
}
