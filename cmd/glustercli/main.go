// Command glustercli manages a Bricklayer pool.
package main

import (
	"context"
	"os"

	"github.com/bricklayer-storage/bricklayer/glustercli"
)

func main() {
	os.Exit(glustercli.Run(context.Background(), glustercli.Process{
		Args:   os.Args[1:],
		Stdin:  os.Stdin,
		Stdout: os.Stdout,
		Stderr: os.Stderr,
		Getenv: os.Getenv,
	}))
}
