// Command demo shows Bricklayer's main job on three hosts made of namespaces:
// a volume is made, mounted and written while one peer is off, and that peer
// then catches up by itself. It exits with status 1 if any of that fails.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/bricklayer-storage/bricklayer/e2e/host/namespace"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := namespace.Check(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	rig, err := pool.NewRig(ctx, namespace.New)
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}

	s := &stage{ctx: ctx}
	s.Cleanup(func() {
		if err := rig.Close(); err != nil {
			s.Errorf("%v", err)
		}
	})
	s.play(func() { story(s, rig) })
	switch {
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo was interrupted.")
		return 1
	case s.failed:
		fmt.Fprintln(os.Stderr, "\nThe demo FAILED.")
		return 1
	}
	fmt.Println("\nEverything held. The hosts and their disks are removed.")
	return 0
}
