// Command glusterd2 is Bricklayer's daemon. One runs on every peer.
package main

import (
	"os"

	"github.com/bricklayer-storage/bricklayer/glusterd"
)

func main() {
	os.Exit(glusterd.Main(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
