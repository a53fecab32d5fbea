package inline

import (
	"strings"
	"unicode"
)

const digits = "0123456789"

// tokenize splits source into its tokens, and drops the comments.
func tokenize(source string) []string {
	tokens := make([]string, 0, len(source)/4)
	for {
		if source = strings.TrimSpace(source); source == "" {
			return tokens
		}
		rest := afterToken(source)
		if !atComment(source) {
			tokens = append(tokens, source[:len(source)-len(rest)])
		}
		source = rest
	}
}

func afterToken(source string) string {
	switch first := source[:1]; {
	case strings.ContainsAny(first, digits):
		return strings.TrimLeft(source, digits+".")
	case isWordy(rune(source[0])):
		return strings.TrimLeftFunc(source, isWordy)
	case first == ".":
		return strings.TrimLeft(source, ".")
	case first == "'" || first == `"`:
		for source = source[1:]; source[:1] != first; source = source[1:] {
			source = strings.TrimPrefix(source, `\`)
		}
	case atComment(source):
		_, rest, _ := strings.Cut(source, "\n")
		return rest
	case strings.ContainsAny(first, "=~<>"):
		return strings.TrimPrefix(source[1:], "=")
	}
	return source[1:]
}

// atComment leaves out a long comment, which the parser then refuses.
func atComment(source string) bool {
	return strings.HasPrefix(source, "--") && !strings.HasPrefix(source, "--[")
}

func isWordy(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
