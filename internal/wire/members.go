package wire

import (
	"iter"
	"strings"
)

// members gives the name, in its quotes, and the value of each member of an object, and none for any other valid JSON.
// Going through a map instead would be a third of a scheduled job's garbage.
func members(text string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		object, isObject := strings.CutPrefix(strings.TrimSpace(text), "{")
		depth, start, colon, quoted := 0, 0, 0, false
		for i := 0; isObject && i < len(object); i++ {
			switch c := object[i]; {
			case c == '\\':
				i++
			case c == '"':
				quoted = !quoted
			case quoted:
			case c == '{' || c == '[':
				depth++
			case depth > 0 && (c == '}' || c == ']'):
				depth--
			case depth == 0 && c == ':':
				colon = i
			case depth == 0 && (c == ',' || c == '}') && colon > start:
				if !yield(strings.TrimSpace(object[start:colon]), strings.TrimSpace(object[colon+1:i])) {
					return
				}
				start = i + 1
			}
		}
	}
}

// appendMember adds to an object that is still open.
func appendMember(object []byte, name, value string) []byte {
	return append(append(append(append(object, ','), name...), ':'), value...)
}
