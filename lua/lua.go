// Package lua holds the scripts that yoke runs in Redis. It is a detail of the
// library, and its contents change without notice.
//
// An entry point in scripts/ names the modules in lib/ that it needs with require.
// A module declares "local <name> = {}", and ends by returning that. Redis has no
// require, so [Link] puts the pieces together.
package lua

import (
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

//go:embed lib/*.lua scripts/*.lua
var files embed.FS

var (
	anyRequire  = regexp.MustCompile(`require\('(\w+)'\)`)
	headRequire = regexp.MustCompile(`(?m)^local \w+ = require\('(\w+)'\)\n`)
	commentLine = regexp.MustCompile(`(?m)^\s*--.*\n`)
)

// Link returns the source of scripts/<name>.lua with every module that it can reach.
//
// Redis rebuilds every function of a script on every call. So only the modules that are
// required at the head of a file are built at once. One that is required inside a function
// is built when that line is reached, and costs the calls that never get there nothing.
func Link(name string) string {
	entry := read("scripts/" + name)
	eager := closure(entry, headRequire, nil)
	all := closure(entry, anyRequire, nil)

	var linked strings.Builder
	fmt.Fprintf(&linked, "local %s\nlazy = setmetatable({}, { __index = function(lazy, name)\n", strings.Join(append([]string{"lazy"}, eager...), ", "))
	for _, module := range all {
		if !slices.Contains(eager, module) {
			fmt.Fprintf(&linked, "if name == '%[1]s' then\nlocal %[1]s\n%[2]slazy[name] = %[1]s\nreturn %[1]s\nend\n", module, body(module))
		}
	}
	linked.WriteString("end })\n")
	for _, module := range eager {
		fmt.Fprintf(&linked, "do\n%send\n", body(module))
	}
	linked.WriteString(entry)

	source := headRequire.ReplaceAllStringFunc(linked.String(), func(line string) string {
		if slices.Contains(eager, headRequire.FindStringSubmatch(line)[1]) {
			return ""
		}
		return line
	})
	// A local is found much sooner than a member of a global.
	source = "local redisCall = redis.call\n" + strings.ReplaceAll(source, "redis.call(", "redisCall(")
	return anyRequire.ReplaceAllStringFunc(source, func(call string) string {
		module := anyRequire.FindStringSubmatch(call)[1]
		if slices.Contains(eager, module) {
			return module
		}
		return "lazy." + module
	})
}

// closure extends known with the modules that source requires, each after those that it needs itself.
func closure(source string, require *regexp.Regexp, known []string) []string {
	for _, match := range require.FindAllStringSubmatch(source, -1) {
		if module := match[1]; !slices.Contains(known, module) {
			known = closure(read("lib/"+module), require, append(known, module))
			known = append(slices.DeleteFunc(known, func(m string) bool { return m == module }), module)
		}
	}
	return known
}

// body assigns a module to the variable of its name. Its table is made at full size, since growing one is slow.
func body(module string) string {
	source := strings.TrimSuffix(read("lib/"+module), "return "+module+"\n")
	var members []string
	for _, match := range regexp.MustCompile(`(?m)^(?:function )?`+module+`\.(\w+)`).FindAllStringSubmatch(source, -1) {
		members = append(members, match[1]+" = false")
	}
	return strings.Replace(source, "local "+module+" = {}", module+" = {"+strings.Join(members, ", ")+"}", 1)
}

func read(path string) string {
	source, err := files.ReadFile(path + ".lua")
	if err != nil {
		panic(err) // The files are compiled in, so this is a typo in yoke.
	}
	return commentLine.ReplaceAllString(strings.ReplaceAll(string(source), "\r\n", "\n"), "")
}
