// Command generate writes the files of the package that are made from the
// commands themselves: man pages, shell completions and the configuration file.
package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/bricklayer-storage/bricklayer/glustercli"
	"github.com/bricklayer-storage/bricklayer/glusterd"
	"github.com/bricklayer-storage/bricklayer/glusterd/config"
)

func main() {
	err := errors.New("usage: generate ROOT")
	if len(os.Args) == 2 {
		root := os.Args[1]
		err = errors.Join(
			describe(root, glusterd.Command(nil), "8"),
			describe(root, glustercli.Command(), "1"),
			write(root, config.DefaultFile, []byte(config.Sample())),
		)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// describe writes a program's completions, and a man page for each command.
func describe(root string, cmd *cobra.Command, section string) error {
	var bash, zsh, fish bytes.Buffer
	pages := filepath.Join(root, "usr/share/man/man"+section)
	cmd.DisableAutoGenTag = true
	unquoteUsages(cmd)
	return errors.Join(
		cmd.GenBashCompletionV2(&bash, true), cmd.GenZshCompletion(&zsh), cmd.GenFishCompletion(&fish, true),
		write(root, "usr/share/bash-completion/completions/"+cmd.Name(), bash.Bytes()),
		write(root, "usr/share/zsh/vendor-completions/_"+cmd.Name(), zsh.Bytes()),
		write(root, "usr/share/fish/vendor_completions.d/"+cmd.Name()+".fish", fish.Bytes()),
		os.MkdirAll(pages, 0o755),
		doc.GenManTree(cmd, &doc.GenManHeader{Section: section, Source: "Bricklayer", Manual: "Bricklayer Manual"}, pages),
	)
}

// unquoteUsages drops the back quotes that name a flag's value, which a man page
// would show as code.
func unquoteUsages(cmd *cobra.Command) {
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Usage = strings.ReplaceAll(f.Usage, "`", "") })
	for _, sub := range cmd.Commands() {
		unquoteUsages(sub)
	}
}

func write(root, path string, content []byte) error {
	path = filepath.Join(root, path)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644))
}
