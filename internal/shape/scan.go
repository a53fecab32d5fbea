package shape

import (
	"encoding/json"
	"strings"
)

// A scanner walks over JSON that a decoder has accepted, and builds nothing. Decoding it a second time, into maps,
// would double the cost of every job. On other text it gives nonsense, but it ends and does not panic.
type scanner struct {
	text string
	at   int
}

// peek gives the next byte that is neither white space nor a separator, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' && c != ',' && c != ':' {
			return c
		}
	}
	return 0
}

// more reports whether the array or object has another member. If not, it passes the closing bracket.
func (s *scanner) more() bool {
	c := s.peek()
	if c == '}' || c == ']' {
		s.at++
		return false
	}
	return c != 0
}

// skipString passes the string that starts here, and returns what is between its quotes.
func (s *scanner) skipString() string {
	start := s.at + 1
	for from := start; ; {
		length := strings.IndexByte(s.text[from:], '"')
		if length < 0 {
			s.at = len(s.text)
			return ""
		}
		end := from + length
		from = end + 1
		backslashes := 0
		for end-backslashes > start && s.text[end-backslashes-1] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			s.at = from
			return s.text[start:end]
		}
	}
}

// skipKey passes the key that starts here and its colon, if it is spelled just as name is.
func (s *scanner) skipKey(name string) bool {
	rest, end := s.text[s.at:], 1+len(name)
	if len(rest) < end+2 || rest[end] != '"' || rest[end+1] != ':' || rest[1:end] != name {
		return false
	}
	s.at += end + 2
	return true
}

// unescape gives the key that skipString has returned as it was meant.
func unescape(raw string) string {
	if !strings.Contains(raw, `\`) {
		return raw
	}
	key := raw
	_ = json.Unmarshal([]byte(`"`+raw+`"`), &key) // If it is not valid, it stays as it is.
	return key
}

// skipLiteral passes a number, true, false or null, and returns it.
func (s *scanner) skipLiteral() string {
	start := s.at
	for s.at++; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c <= ' ' || c == ',' || c == '}' || c == ']' {
			break
		}
	}
	return s.text[start:s.at]
}

// Lookup gives the JSON at a path of keys, or "" if there is none.
func Lookup(text string, path []string) string {
	s := scanner{text: text}
	for _, name := range path {
		if s.peek() != '{' || !s.skipTo(name) {
			return ""
		}
	}
	s.peek()
	start := s.at
	s.skipValue()
	return text[start:s.at]
}

// skipTo passes the start of an object, up to the value with this key.
func (s *scanner) skipTo(name string) bool {
	for s.at++; s.more(); s.skipValue() {
		if unescape(s.skipString()) == name {
			return true
		}
	}
	return false
}

// skipValue passes the next value.
func (s *scanner) skipValue() {
	for depth := 0; ; {
		switch s.peek() {
		case 0:
			return
		case '"':
			s.skipString()
		case '{', '[':
			depth++
			s.at++
		case '}', ']':
			depth--
			s.at++
		default:
			s.skipLiteral()
		}
		if depth <= 0 {
			return
		}
	}
}
