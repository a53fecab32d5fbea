package shape

import (
	"iter"
	"strings"
)

// Members lists the members of a JSON object or array: each key, which is empty in an array, with its value as JSON.
// It copies nothing, and gives nothing for any other value.
func Members(text string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		s := scanner{text: text}
		opening := s.peek()
		if opening != '{' && opening != '[' {
			return
		}
		for s.at++; s.more(); {
			key := ""
			if opening == '{' {
				key = unescape(s.skipString())
			}
			s.peek()
			start := s.at
			s.skipValue()
			if !yield(key, text[start:s.at]) {
				return
			}
		}
	}
}

// deepestSearch is how far Has goes down into objects and arrays.
const deepestSearch = 64

// Has reports whether JSON has a value at a path of keys with dots between them. An array stands for each of its
// elements. The value is a string's text, or else a number, true, false or null as JSON has it.
func Has(text, path, value string) bool {
	return has(strings.TrimSpace(text), path, value, deepestSearch)
}

func has(text, path, want string, depth int) bool {
	if text == "" || depth == 0 {
		return false
	}
	isArray := text[0] == '['
	if !isArray && text[0] != '{' {
		return path == "" && isScalar(text, want)
	}
	for key, value := range Members(text) {
		// A key may have dots of its own.
		rest, isOnPath := strings.CutPrefix(path, key)
		if !isArray && rest != "" {
			rest, isOnPath = strings.CutPrefix(path, key+".")
		}
		if isOnPath && (isArray || path != "") && has(value, rest, want, depth-1) {
			return true
		}
	}
	return false
}

func isScalar(text, want string) bool {
	if text[0] == '"' {
		s := scanner{text: text}
		return unescape(s.skipString()) == want
	}
	// Python writes a whole float with a fraction.
	return text == want || text == want+".0"
}
