package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

const (
	// alignedRows is how many rows a table holds in memory to align them.
	alignedRows = 2000
	// gap is between two columns.
	gap = "  "
	// A column whose cells are at most shortCell wide has numbers, times or names, which are of no use if they are cut.
	// Any other may be cut to narrowest.
	shortCell, narrowest = 20, 12
)

// A listing is a table, or a JSON array. Either is written as it grows.
type listing struct {
	json bool
	out  *bufio.Writer
	// width is that which a table must fit, or 0.
	width int
	// pending has the rows that have yet to be written. The first of all is the header, if there is one.
	pending [][]string
	rows    int
	err     error
}

// list starts a listing. A table with columns is cut to fit the terminal.
func (a *app) list(columns ...any) *listing {
	l := &listing{json: a.json, out: bufio.NewWriterSize(progressClearer{a}, 64<<10)}
	if !l.json && len(columns) > 0 {
		l.width = a.terminalWidth()
		l.add(nil, columns...)
	}
	return l
}

// progressClearer writes to standard output, once the line of progress is out of the way.
type progressClearer struct{ *app }

func (w progressClearer) Write(p []byte) (int, error) {
	w.endProgress()
	return w.out.Write(p)
}

// terminalWidth is 0 if the output goes elsewhere, and COLUMNS is not set.
func (a *app) terminalWidth() int {
	if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil {
		return max(width, 0)
	}
	if file, ok := a.out.(*os.File); ok {
		width, _, _ := term.GetSize(int(file.Fd())) // What is no terminal has no width.
		return max(width, 0)
	}
	return 0
}

// add takes a row in both forms.
func (l *listing) add(v any, cells ...any) {
	l.rows++
	if l.json {
		text, err := encode(v)
		l.err = errors.Join(l.err, err)
		_, _ = l.out.WriteString(map[bool]string{true: "[", false: ",\n"}[l.rows == 1] + text) // Flush reports a failure.
		return
	}
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = safe(fmt.Sprint(cell))
	}
	l.pending = append(l.pending, texts)
	if len(l.pending) == alignedRows {
		l.writePending()
	}
}

func (l *listing) close() error {
	if l.json {
		_, _ = l.out.WriteString(map[bool]string{true: "[]\n", false: "]\n"}[l.rows == 0])
	}
	l.writePending()
	return errors.Join(l.err, l.out.Flush())
}

func (l *listing) writePending() {
	widths := columnWidths(l.pending)
	if l.width > 0 && len(l.pending) > 0 {
		shrink(widths, columnWidths(l.pending[1:]), l.width)
	}
	for _, row := range l.pending {
		var line strings.Builder
		for i, cell := range row {
			cell = cut(cell, widths[i])
			line.WriteString(cell)
			if i < len(row)-1 {
				line.WriteString(strings.Repeat(" ", widths[i]-widthOf(cell)) + gap)
			}
		}
		text := strings.TrimRight(line.String(), " ")
		if l.width > 0 {
			text = cut(text, l.width)
		}
		_, _ = l.out.WriteString(text + "\n") // Flush reports a failure.
	}
	l.pending = l.pending[:0]
}

func columnWidths(rows [][]string) []int {
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(cell))
		}
	}
	return widths
}

// shrink takes from the columns with the most to spare until the table fits. cells are the widths without the header.
// The first column names the row, so it stays whole.
func shrink(widths, cells []int, total int) {
	spare := make([]int, len(widths))
	excess := len(gap)*(len(widths)-1) - total
	for i, width := range widths {
		excess += width
		switch {
		case i == 0 || i >= len(cells):
		case cells[i] > shortCell:
			spare[i] = width - narrowest
		default:
			spare[i] = max(0, width-max(cells[i], 5))
		}
	}
	for ; excess > 0 && slices.Max(spare) > 0; excess-- {
		i := slices.Index(spare, slices.Max(spare))
		spare[i]--
		widths[i]--
	}
}

// runeWidth is how many columns of a terminal a character takes.
func runeWidth(r rune) int {
	const firstMark, firstEmoji = 0x300, 0x1F300
	switch {
	case r < firstMark:
		return 1
	case unicode.Is(unicode.Mn, r):
		return 0
	case r >= firstEmoji || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul):
		return 2
	}
	return 1
}

func widthOf(text string) (width int) {
	for _, r := range text {
		width += runeWidth(r)
	}
	return width
}

// cut shortens text to a width.
func cut(text string, width int) string {
	used, end := 0, 0
	for i, r := range text {
		if used < width {
			end = i
		}
		used += runeWidth(r)
		if used > width {
			return text[:end] + "…"
		}
	}
	return text
}

// clip shortens a cell that may be of any length.
func clip(text string) string { return cut(text, 60) }
