package yokeui

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yoke/yoke/internal/shape"
)

// A job's page shows this many bytes of each payload, a table this many, and neither goes deeper than deepestShown.
const (
	longestPayload = 48 << 10
	longestPreview = 140
	deepestShown   = 24
)

// A payloadPolicy says what may be seen of the JSON that applications store. All of it reaches a page through format.
type payloadPolicy struct {
	isHidden bool
	// redacted has the names of fields, in lower case.
	redacted []string
}

func newPayloadPolicy(cfg Config) (payloadPolicy, error) {
	p := payloadPolicy{isHidden: cfg.HidePayloads}
	for _, name := range cfg.Redact {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "" || strings.Contains(name, ".") {
			return p, fmt.Errorf("yokeui: Config.Redact takes the names of fields, at any depth, and no paths: %q would redact nothing", name)
		}
		p.redacted = append(p.redacted, name)
	}
	return p, nil
}

func (p payloadPolicy) isOpen() bool { return !p.isHidden && p.redacted == nil }

// isRedacted takes a key, or a path of keys with dots between them.
func (p payloadPolicy) isRedacted(path string) bool {
	return slices.ContainsFunc(strings.Split(strings.ToLower(path), "."), func(name string) bool { return slices.Contains(p.redacted, name) })
}

// checkSearch refuses conditions by which a user could guess at what is not shown.
func (p payloadPolicy) checkSearch(where map[string]string) error {
	for path := range where {
		if p.isHidden {
			return errors.New("payloads are hidden on this dashboard, so they cannot be searched")
		}
		if p.isRedacted(path) {
			return fmt.Errorf("the field %q is redacted on this dashboard, so it cannot be searched", path)
		}
	}
	return nil
}

// A piece is a run of formatted JSON. Class says what it is, or is empty for punctuation.
type piece struct{ Class, Text string }

// A formatted is a payload as a page shows it.
type formatted struct {
	Pieces []piece
	Size   string
	// IsCut says that it is too long to show whole.
	IsCut bool
}

func note(text string) formatted { return formatted{Pieces: []piece{{"note", text}}} }

// format lays JSON out over lines. Numbers stay as they were written, since a browser would round the large ones.
func (p payloadPolicy) format(text string) formatted {
	return p.run(formatter{room: longestPayload, hasLines: true}, text)
}

// preview gives the start of JSON on one line.
func (p payloadPolicy) preview(text string) formatted {
	return p.run(formatter{room: longestPreview}, text)
}

func (p payloadPolicy) run(f formatter, text string) formatted {
	// To check a large payload would take longer than to show it, and only a redaction depends on that.
	const largestChecked = 1 << 20
	isJSON := len(text) > largestChecked && p.isOpen() || json.Valid([]byte(text))
	f.policy = p
	switch {
	case text == "":
		return formatted{}
	case p.isHidden:
		return note("hidden")
	case !isJSON && !p.isOpen():
		return note("hidden, since it is not JSON and cannot be redacted")
	case !isJSON:
		f.write("", text)
	default:
		f.value(strings.TrimSpace(text), 0)
	}
	f.Size = byteSize(len(text))
	return f.formatted
}

type formatter struct {
	formatted
	policy   payloadPolicy
	hasLines bool
	// room is how many more bytes it may write.
	room int
}

func (f *formatter) write(class, text string) {
	if f.IsCut {
		return
	}
	f.IsCut = len(text) > f.room
	f.Pieces = append(f.Pieces, piece{class, clip(f.room, text)})
	f.room -= len(text)
}

func (f *formatter) value(text string, depth int) {
	switch {
	case text == "":
	case text[0] == '"':
		f.write("string", text)
	case text[0] != '{' && text[0] != '[':
		f.write("literal", text)
	case depth == deepestShown:
		f.write("note", "too deep to show")
	default:
		f.members(text, depth)
	}
}

func (f *formatter) members(text string, depth int) {
	isObject := text[0] == '{'
	separator := text[:1]
	for key, value := range shape.Members(text) {
		f.write("", separator+f.newLine(depth+1))
		separator = map[bool]string{true: ",", false: ", "}[f.hasLines]
		if isObject {
			f.write("key", fmt.Sprintf("%q", clip(longestPayload, key)))
			f.write("", ": ")
		}
		if isObject && f.policy.isRedacted(key) {
			f.write("note", "redacted")
		} else {
			f.value(value, depth+1)
		}
		if f.IsCut {
			return
		}
	}
	closing := map[bool]string{true: "}", false: "]"}[isObject]
	if separator == text[:1] {
		f.write("", separator+closing)
		return
	}
	f.write("", f.newLine(depth)+closing)
}

func (f *formatter) newLine(depth int) string {
	if !f.hasLines {
		return ""
	}
	return "\n" + strings.Repeat("  ", depth)
}
