package search

import (
	"cmp"
	"strings"
	"unicode"
)

const (
	// longestPattern is how many bytes of a reason count.
	longestPattern = 200
	// shortestID is the length from which a word that starts with hex digits is an id, as a UUID is.
	shortestID = 20
	// longestName is that of a word such as s3 or http2, which has one digit and yet is no id.
	longestName = 5
	// noReason is the pattern of an empty reason.
	noReason = "(no reason)"
)

// Mask gives what like reasons have in common: the first line, with # for each number, id and mail address.
// It is never empty.
func Mask(reason string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(reason), "\n")
	var masked strings.Builder
	for rest := line; rest != "" && masked.Len() < longestPattern; {
		start := strings.IndexFunc(rest, isWordRune)
		if start < 0 {
			start = len(rest)
		}
		length := strings.IndexFunc(rest[start:], func(r rune) bool { return !isWordRune(r) })
		if length < 0 {
			length = len(rest) - start
		}
		masked.WriteString(rest[:start])
		masked.WriteString(maskWord(rest[start : start+length]))
		rest = rest[start+length:]
	}
	return cmp.Or(strings.TrimSpace(head(masked.String(), longestPattern)), noReason)
}

// isWordRune includes what holds an id, an address or a decimal number together. Scripts without spaces are left out,
// since a whole sentence of theirs would be one word.
func isWordRune(r rune) bool {
	return r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.@+", r))
}

func maskWord(word string) string {
	switch bare := strings.TrimRight(word, "."); {
	case bare != word:
		return maskWord(bare) + word[len(bare):]
	case strings.IndexByte(word, '@') > 0:
		return "#"
	case countDigits(word) == 0:
		return word
	}
	// Of invoice-4711 and cus_9Xk2, the name in front is kept. Hex digits may spell a short word too.
	name, id := word, ""
	if i := strings.IndexAny(word, "-_."); i > 0 {
		name, id = word[:i], word[i:]
	}
	isName := unicode.IsLetter(rune(name[0])) && (countDigits(name) == 0 || countDigits(name) == 1 && len(name) <= longestName)
	switch {
	case !isName || len(word) >= shortestID && strings.Trim(name, "abcdefABCDEF") == "":
		return "#"
	case countDigits(id) == 0:
		return word
	}
	return name + id[:1] + "#"
}

func countDigits(word string) (count int) {
	for _, c := range []byte(word) {
		if '0' <= c && c <= '9' {
			count++
		}
	}
	return count
}

// head gives at most the first n bytes of text, as valid UTF-8.
func head(text string, n int) string { return strings.ToValidUTF8(text[:min(len(text), n)], "\uFFFD") }
