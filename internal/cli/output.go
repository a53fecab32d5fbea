package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
)

// escape rewrites each character that a terminal might act on, or that would hide or reorder others.
func escape(text string, as func(rune) string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(as(r))
		}
	}
	return escaped.String()
}

// safe makes any text one harmless line.
func safe(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func (a *app) say(format string, args ...any) {
	a.endProgress()
	_, _ = fmt.Fprintln(a.out, safe(fmt.Sprintf(format, args...)))
}

// note goes to standard error. It may have several lines.
func (a *app) note(format string, args ...any) {
	a.endProgress()
	for line := range strings.SplitSeq(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n") {
		_, _ = fmt.Fprintln(a.err, safe(line))
	}
}

// encode gives JSON on one line, in which only printable characters stand unescaped.
func encode(v any) (string, error) {
	text, err := json.Marshal(v)
	return escape(string(text), func(r rune) string {
		var escaped string
		for _, unit := range utf16.Encode([]rune{r}) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}), err
}

func (a *app) printJSON(v any) error {
	a.endProgress()
	text, err := encode(v)
	if err == nil {
		_, err = fmt.Fprintln(a.out, text)
	}
	return err
}

// report prints v for a script, or the sentence for a person.
func (a *app) report(v any, format string, args ...any) error {
	if a.json {
		return a.printJSON(v)
	}
	a.say(format, args...)
	return nil
}

func when(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress shows how long work is going: on a terminal in place, and otherwise in a line now and then.
func (a *app) progress(format string, args ...any) {
	terminal := isTerminal(a.err)
	switch since := time.Since(a.shownAt); {
	case terminal && since > 200*time.Millisecond:
		_, _ = fmt.Fprint(a.err, "\r\x1b[K", safe(fmt.Sprintf(format, args...)))
		a.shownAt = time.Now()
		a.lineOpen = true
	case since > 2*time.Second:
		a.note(format, args...)
		a.shownAt = time.Now()
	}
}

func (a *app) endProgress() {
	if a.lineOpen {
		_, _ = fmt.Fprint(a.err, "\r\x1b[K")
		a.lineOpen = false
	}
}

// confirm returns an error unless the user agrees.
func (a *app) confirm(ctx context.Context, undone, format string, args ...any) error {
	if a.yes {
		return nil
	}
	_, _ = fmt.Fprint(a.err, safe(fmt.Sprintf(format, args...)), " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.in).ReadString('\n') // No answer is no.
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return fmt.Errorf("nothing was %s: answer y, or give --yes", undone)
}
