package output

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// visible spells out the characters that would drive a terminal or reorder its text,
// and leaves line ends. For valid UTF-8 the escapes are JSON's, so that JSON text
// keeps its meaning.
func visible(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '\n':
			b.WriteByte('\n')
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, text[0])
		case unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&b, `\u%04x`, r)
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

// OneLine is visible, and spells out line ends too.
func OneLine(text string) string { return strings.ReplaceAll(visible(text), "\n", `\n`) }

// LinesOf gives each of the errors that errors.Join put together a line.
func LinesOf(err error) []string {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []string{err.Error()}
	}
	var lines []string
	for _, part := range joined.Unwrap() {
		lines = append(lines, LinesOf(part)...)
	}
	if strings.Join(lines, "\n") != err.Error() {
		// It wraps them in words of its own.
		return []string{err.Error()}
	}
	return lines
}
