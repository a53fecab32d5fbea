package shape

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Fit is how well a payload that has been decoded suits its type.
type Fit struct {
	// Missing has each required field that was absent or null somewhere, and so has its zero value there.
	Missing []*Field
	// Misfit, if not empty, says why the payload must not be used. It has keys and no values.
	Misfit string
}

// Fit checks a payload for the signs that it was written for another type: it has none of the type's fields while
// some are required, or an object in it lacks a required field and also has a key that the type does not know.
func (s *Shape) Fit(text string) Fit {
	if s.Object == nil && s.Array == nil {
		return Fit{}
	}
	f := fitter{scanner: scanner{text: text}}
	if o := s.Object; o != nil && o.required > 0 {
		if f.peek() == '{' {
			f.object(o, true)
		} else if !s.Null {
			f.Misfit = fmt.Sprintf("it is null, and so lacks %s", o.listRequired(nil))
		}
		return f.Fit
	}
	f.value(s)
	return f.Fit
}

type fitter struct {
	scanner
	Fit
}

func (f *fitter) value(s *Shape) { f.valueFrom(f.peek(), s) }

// valueFrom passes the value that starts here, with the byte c.
func (f *fitter) valueFrom(c byte, s *Shape) {
	switch {
	case c == '"':
		f.skipString()
	case c != '{' && c != '[' && c != 0:
		f.skipLiteral()
	case c == '{' && s.Object != nil:
		f.object(s.Object, false)
	case c == '[' && s.Array != nil:
		f.at++
		for f.more() {
			f.value(s.Array.Items)
		}
	default:
		f.skipValue()
	}
}

func (f *fitter) object(o *Object, isPayload bool) {
	// Most objects have no more fields than this, and then nothing is allocated.
	var buffer [32]bool
	present := slices.Grow(buffer[:0], len(o.Fields))[:len(o.Fields)]
	start := f.at
	known, unknown, required, expected := 0, 0, 0, 0

	f.at++
	for f.more() {
		if o.Rest != nil && len(o.Fields) == 0 {
			f.skipString()
			f.value(o.Rest)
			continue
		}
		// Keys mostly come in the order of the fields.
		i := expected
		if i >= len(o.Fields) || !f.skipKey(o.Fields[i].Name) {
			i = o.find(unescape(f.skipString()))
		}
		if i < 0 {
			unknown++
			f.skipValue()
			continue
		}
		field := o.Fields[i]
		expected = i + 1
		known++
		if field.IsRequired && !present[i] {
			required++
			present[i] = true
		}
		c := f.peek()
		if c == 'n' && field.IsRequired && !field.Shape.Null && !field.Shape.Any {
			f.noteMissing(field)
		}
		f.valueFrom(c, field.Shape)
	}

	if required == o.required || f.Misfit != "" {
		return
	}
	if unknown > 0 && o.Rest == nil || isPayload && known == 0 {
		f.Misfit = f.describe(o, start, present)
		return
	}
	for i, field := range o.Fields {
		if field.IsRequired && !present[i] {
			f.noteMissing(field)
		}
	}
}

func (f *fitter) noteMissing(field *Field) {
	if !slices.Contains(f.Missing, field) {
		f.Missing = append(f.Missing, field)
	}
}

// describe reads the object that starts there again, for its unknown keys.
func (f *fitter) describe(o *Object, start int, present []bool) string {
	var unknown []string
	again := scanner{text: f.text, at: start + 1}
	for again.more() {
		if key := unescape(again.skipString()); o.find(key) < 0 {
			unknown = append(unknown, key)
		}
		again.skipValue()
	}
	subject := "it"
	if o.Path != "" {
		subject = o.Path.subject()
	}
	if len(unknown) == 0 {
		return fmt.Sprintf("%s is empty, and so lacks %s", subject, o.listRequired(present))
	}
	return fmt.Sprintf("%s lacks %s, and has the unknown %s", subject, o.listRequired(present), quoteAll(unknown, len(unknown)))
}

// listRequired lists the required fields, but for those that are marked in except.
func (o *Object) listRequired(except []bool) string {
	var names []string
	for i, field := range o.Fields {
		if field.IsRequired && (except == nil || !except[i]) {
			names = append(names, field.Name)
		}
	}
	return quoteAll(names, len(names))
}

// HasUnsafeInteger reports whether JSON has an integer that JavaScript would read as another, as it does most above 2^53.
func HasUnsafeInteger(text string) bool {
	const shortestUnsafe = 16
	s := scanner{text: text}
	for c := s.peek(); c != 0; c = s.peek() {
		switch c {
		case '"':
			s.skipString()
		case '{', '[', '}', ']':
			s.at++
		default:
			literal := s.skipLiteral()
			if len(literal) < shortestUnsafe || strings.ContainsAny(literal, ".eE") {
				continue
			}
			n, _ := strconv.ParseFloat(literal, 64) // One that is out of range is infinite, and so differs.
			if strconv.FormatFloat(n, 'f', -1, 64) != literal {
				return true
			}
		}
	}
	return false
}
