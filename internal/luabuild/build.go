// Package luabuild turns the Lua sources into the scripts that Redis runs. Only the generator of package scripts
// uses it, so no application compiles it.
//
// Redis has no require, and runs a script from its first line on every call. So a build has three steps:
//
//   - link.go puts an entry point together with the modules that it needs, less the functions that members.go finds unused;
//   - inline.go writes the bodies of small functions in place of the calls to them, since building a script's
//     functions anew for each call takes Redis longer than the commands of a small batch do;
//   - prune.go drops what nothing uses.
//
// The sources are plain Lua 5.1, except that operators must have no metamethods. What cannot be inlined is called.
// Comments in the result say from which file and line each part came.
package luabuild

import (
	"fmt"
	"io/fs"
)

// Build returns the script that starts in the file entry. A module called name is the file lib/<name>.lua.
// In the sources, the global SCRIPT stands for scriptName.
func Build(sources fs.FS, entry, scriptName string) (script string, err error) {
	defer func() {
		if value := recover(); value != nil {
			failure, ok := value.(sourceError)
			if !ok {
				panic(value)
			}
			err = failure
		}
	}()
	program := link(sources, entry, scriptName)
	inlined := (&writer{top: true}).rewrite(program)
	return format(prune(inlined, map[*variable]bool{})), nil
}

// sourceError is a mistake in the sources. It is thrown, since it can come up at any depth of a syntax tree.
type sourceError struct{ error }

func fail(format string, args ...any) { panic(sourceError{fmt.Errorf(format, args...)}) }
