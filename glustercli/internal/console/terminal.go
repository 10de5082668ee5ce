package console

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Terminal is what a person is attached to. Its zero value is a script.
type Terminal struct {
	// Input is set if someone can answer a question.
	Input bool
	// Width and Height are those of standard error, or 0 if a line cannot be redrawn there.
	Width, Height int
}

func terminalOf(stdin io.Reader, stderr io.Writer, getenv func(key string) string) Terminal {
	var t Terminal
	out, isFile := stderr.(*os.File)
	if !isFile || !term.IsTerminal(int(out.Fd())) {
		return t
	}
	if in, isFile := stdin.(*os.File); isFile {
		t.Input = term.IsTerminal(int(in.Fd()))
	}
	if width, height, err := term.GetSize(int(out.Fd())); err == nil && getenv("TERM") != "dumb" {
		t.Width, t.Height = width, height
	}
	return t
}
