package glustercli

import (
	"io"

	"github.com/spf13/cobra"
)

// Command returns the tree of commands, for making man pages and completions.
// To carry one out, use Run.
func Command() *cobra.Command {
	return newApp(Process{Stdout: io.Discard, Stderr: io.Discard, Getenv: func(string) string { return "" }}).rootCommand()
}
