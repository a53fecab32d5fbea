// Package lua holds the scripts that yoke runs in Redis. It is a detail of the
// library, and its contents change without notice.
//
// An entry point in scripts/ names the modules in lib/ that it needs with
// require. Redis has no require, so [Link] supplies one.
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
	requirement = regexp.MustCompile(`require\('(\w+)'\)`)
	commentLine = regexp.MustCompile(`(?m)^\s*--.*\n`)
)

// loader builds a module at most once. A module ends by returning a local of its own name.
const loader = `load_%[1]s = function()
if lib_%[1]s then return lib_%[1]s end
%[2]s
lib_%[1]s = %[1]s
return %[1]s
end
`

// Link returns the source of scripts/<name>.lua with every module it can reach.
//
// Redis rebuilds every function of a script on every call, so a module is built
// only when its require is reached. One that plain jobs never need is therefore
// required inside the branch that uses it, and costs them a single closure.
func Link(name string) string {
	entry := read("scripts/" + name)
	modules := required(entry, nil)
	var declarations, bodies strings.Builder
	for i := 0; i < len(modules); i++ {
		source := read("lib/" + modules[i])
		modules = required(source, modules)
		fmt.Fprintf(&declarations, "local lib_%[1]s, load_%[1]s\n", modules[i])
		fmt.Fprintf(&bodies, loader, modules[i], strings.TrimSuffix(source, "return "+modules[i]+"\n"))
	}
	return requirement.ReplaceAllString(declarations.String()+bodies.String()+entry, "load_$1()")
}

// required extends known with the modules that source names.
func required(source string, known []string) []string {
	for _, match := range requirement.FindAllStringSubmatch(source, -1) {
		if !slices.Contains(known, match[1]) {
			known = append(known, match[1])
		}
	}
	return known
}

func read(path string) string {
	source, err := files.ReadFile(path + ".lua")
	if err != nil {
		panic(err) // The files are compiled in, so this is a typo in yoke.
	}
	return commentLine.ReplaceAllString(strings.ReplaceAll(string(source), "\r\n", "\n"), "")
}
