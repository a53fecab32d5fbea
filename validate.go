package yoke

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yoke/yoke/internal/keys"
)

// maxTextLength bounds ids and names, which are repeated in keys and events.
const maxTextLength = 16 << 10

// ValidateJobID returns an error that matches [ErrInvalidJobID] unless id can be a custom job id.
//
// The rules are BullMQ's: an id is not an integer as JavaScript would print it, does
// not start with "0:", and has either no colon or exactly two. Also refused are the
// ids that BullMQ accepts and then stores over the queue's own keys, such as "meta" or "wait".
func ValidateJobID(id string) error {
	reason := jobIDFault(id)
	if reason == "" {
		return nil
	}
	if id == "" || checkText("id", id) != nil {
		return fmt.Errorf("%w: %s", ErrInvalidJobID, reason)
	}
	suggestion := strings.ReplaceAll(id, ":", "-")
	if jobIDFault(suggestion) != "" {
		suggestion = "job-" + suggestion
	}
	return fmt.Errorf("%w %q (%s): use %q, or make ids with yoke.BuildJobID", ErrInvalidJobID, id, reason, suggestion)
}

func jobIDFault(id string) string {
	if err := checkText("it", id); err != nil {
		return err.Error()
	}
	switch colons := strings.Count(id, ":"); {
	case id == "":
		return `it is empty: give one such as "job-1", or leave JobID out for an automatic id`
	case id == "0" || strings.HasPrefix(id, "0:"):
		return "JobId cannot be '0' or start with '0:'"
	case isJavaScriptInteger(id):
		return "Custom Id cannot be integers"
	case colons != 0 && colons != 2:
		return "Custom Id cannot contain :"
	case keys.Reserved(id):
		return "the job would overwrite one of its queue's own keys"
	}
	return ""
}

// isJavaScriptInteger reports whether reading id as an integer and printing it again gives id.
func isJavaScriptInteger(id string) bool {
	digits := strings.TrimPrefix(id, "-")
	// From 22 digits on, JavaScript prints an exponent.
	if digits == "" || len(digits) > 21 || digits[0] == '0' || strings.Trim(digits, "0123456789") != "" {
		return id == "NaN"
	}
	n, err := strconv.ParseFloat(digits, 64)
	return err == nil && strconv.FormatFloat(n, 'f', -1, 64) == digits
}

var idEscaper = strings.NewReplacer("%", "%25", ":", "%3A")

// BuildJobID joins parts with hyphens into a valid job id: BuildJobID("invoice", 42) is "invoice-42".
//
// A part is a string, a number, a bool or a [fmt.Stringer]. Colons become "%3A" and
// percent signs "%25". Hyphens stay, so that UUIDs remain readable: "a-b", "c" and
// "a", "b-c" give the same id. It refuses an empty part, and a result that is no valid id.
func BuildJobID(parts ...any) (string, error) {
	texts := make([]string, len(parts))
	for i, part := range parts {
		text, err := partText(part)
		if err != nil {
			return "", fmt.Errorf("%w: part %d %w", ErrInvalidJobID, i+1, err)
		}
		texts[i] = idEscaper.Replace(text)
	}
	id := strings.Join(texts, "-")
	if err := ValidateJobID(id); err != nil {
		return "", err
	}
	return id, nil
}

func checkText(what, text string) error {
	switch {
	case len(text) > maxTextLength:
		return fmt.Errorf("%s is longer than %d bytes", what, maxTextLength)
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not valid UTF-8, so Node could not read it", what)
	}
	return nil
}

func isInvisible(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }

// checkSegments checks a prefix, or anything else that is joined with colons.
func checkSegments(what, text string) error {
	switch {
	case text == "":
		return fmt.Errorf(`the %s is empty: it has no default, so say "bull" if that is what the other side uses`, what)
	case strings.Contains(":"+text+":", "::"), strings.Contains(text, ":}"), strings.Contains(text, "{:"):
		return fmt.Errorf("the %s %q has an empty segment: is a variable not set?", what, text)
	case strings.ContainsFunc(text, isInvisible):
		return fmt.Errorf("the %s %q has white space or an invisible character: remove it", what, text)
	case strings.Contains(text, "${"):
		return fmt.Errorf("the %s %q has a variable that was not filled in", what, text)
	}
	return checkText("the "+what, text)
}

func checkQueueName(name string) error {
	switch {
	case name == "":
		return errors.New("Queue name must be provided")
	case strings.Contains(name, ":"):
		return errors.New("Queue name cannot contain : (move what is before it into the prefix)")
	case strings.Trim(name, " ") != name || strings.ContainsFunc(strings.ReplaceAll(name, " ", ""), isInvisible):
		return fmt.Errorf("the name %q has stray white space or an invisible character: remove it", name)
	}
	return checkText("the name", name)
}

// printable escapes what could disturb a terminal or a log, without adding quotes.
func printable(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}
