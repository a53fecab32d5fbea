// Package strictjson reads the JSON files that people write. Unlike encoding/json
// it minds the case of keys, and refuses one that is unknown or given twice.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxSize is far more than any such file needs.
const MaxSize = 1 << 20

// Object is a JSON object whose members are taken one by one. A member that is
// null counts as absent. Errors are gathered, and Close gives them.
type Object struct {
	path     string
	members  map[string]json.RawMessage
	asked    []string
	children []*Object
	errs     []error
	// broken says that the text is no object, so nothing else is worth saying.
	broken error
}

// Parse reads a file, with or without a byte-order mark.
func Parse(data []byte) *Object {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	switch {
	case len(data) > MaxSize:
		return &Object{broken: fmt.Errorf("it is larger than %d bytes", MaxSize)}
	case !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0:
		return &Object{broken: errors.New("it is not UTF-8 text: save it as UTF-8")}
	}
	var value json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &value)); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return &Object{broken: fmt.Errorf("line %d: %w (JSON has no comments, and no comma before a closing bracket)", line, syntax)}
	}
	if value[0] != '{' {
		return &Object{broken: errors.New("it must hold one JSON object")}
	}
	return newObject("", value)
}

// newObject takes a valid JSON object, or nothing.
func newObject(path string, data json.RawMessage) *Object {
	o := &Object{path: path, members: map[string]json.RawMessage{}}
	decoder := json.NewDecoder(bytes.NewReader(data))
	for _, err := decoder.Token(); err == nil && decoder.More(); {
		token, _ := decoder.Token()
		key := fmt.Sprint(token)
		if _, twice := o.members[key]; twice {
			o.Refuse(key, "is given twice")
		}
		var value json.RawMessage
		err = decoder.Decode(&value)
		o.members[key] = value
	}
	return o
}

// Refuse records what is wrong with a member.
func (o *Object) Refuse(key, why string) {
	o.errs = append(o.errs, fmt.Errorf("%q %s", o.path+key, why))
}

func take[T any](o *Object, key, want string) (value T, ok bool) {
	o.asked = append(o.asked, key)
	raw, present := o.members[key]
	if !present || string(raw) == "null" {
		return value, false
	}
	if json.Unmarshal(raw, &value) != nil {
		o.Refuse(key, "must be "+want)
		return value, false
	}
	return value, true
}

// String takes a string.
func (o *Object) String(key string) (string, bool) { return take[string](o, key, "a string") }

// Strings takes an array of strings.
func (o *Object) Strings(key string) []string {
	values, _ := take[[]string](o, key, "an array of strings")
	return values
}

// Bool takes true or false.
func (o *Object) Bool(key string) (value, ok bool) {
	return take[bool](o, key, "true or false, with no quotes")
}

// Number takes a number.
func (o *Object) Number(key string) (float64, bool) {
	return take[float64](o, key, "a number, with no quotes")
}

// Int takes a whole number, however it is spelled.
func (o *Object) Int(key string) (int, bool) {
	n, ok := o.Number(key)
	if n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		o.Refuse(key, "must be a whole number up to 2147483647")
		return 0, false
	}
	return int(n), ok
}

// IsObject reports whether the member is an object.
func (o *Object) IsObject(key string) bool { return bytes.HasPrefix(o.members[key], []byte("{")) }

// IsBool reports whether the member is true or false.
func (o *Object) IsBool(key string) bool {
	return string(o.members[key]) == "true" || string(o.members[key]) == "false"
}

// Object takes an object. One that is absent is empty.
func (o *Object) Object(key string) *Object {
	child := newObject(o.path+key+".", nil)
	if _, ok := take[map[string]json.RawMessage](o, key, "an object"); ok {
		child = newObject(child.path, o.members[key])
	}
	o.children = append(o.children, child)
	return child
}

// Variable matches ${name}.
var Variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)\}`)

// Expand takes a string that must be there, and fills in its variables.
func (o *Object) Expand(key string, vars map[string]string) string {
	text, ok := o.String(key)
	if !ok {
		o.Refuse(key, "must be given: it has no default")
	} else if strings.Contains(Variable.ReplaceAllString(text, ""), "$") {
		o.Refuse(key, "has a $ that starts no variable: write one as ${name}")
	}
	return Variable.ReplaceAllStringFunc(text, func(match string) string {
		name := match[2 : len(match)-1]
		if vars[name] == "" {
			o.Refuse(key, fmt.Sprintf("needs the variable %q, which is not set", name))
		}
		return vars[name]
	})
}

// Close returns all that was wrong, the members that nobody took included.
func (o *Object) Close() error {
	if o.broken != nil {
		return o.broken
	}
	for _, key := range slices.Sorted(maps.Keys(o.members)) {
		if !slices.Contains(o.asked, key) && len(o.errs) < 20 {
			o.Refuse(key, "is an unknown key: the known ones there are "+strings.Join(slices.Sorted(slices.Values(o.asked)), ", "))
		}
	}
	for _, child := range o.children {
		o.errs = append(o.errs, child.Close())
	}
	return errors.Join(o.errs...)
}
