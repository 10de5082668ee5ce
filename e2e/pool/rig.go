package pool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/bricklayer-storage/bricklayer/e2e/host"
)

// BinEnv names the environment variable that points at a directory with
// glusterd2 and glustercli. Without it they are built from source.
const BinEnv = "BRICKLAYER_BIN"

func programs() []string { return []string{"glusterd2", "glustercli"} }

// Rig is what all the pools of one run share.
type Rig struct {
	driver host.Driver
	// logDir holds a directory for each pool that runs or has failed.
	logDir string
	// bin holds the programs, out of reach of a build during the run.
	bin *host.Scratch

	crashable    sync.Once
	crashableErr error

	lastRelease    sync.Once
	lastReleaseErr error
}

// NewRig gets the programs ready. It must run inside the source tree, at whose
// top the logs of failed scenarios are kept in e2e-logs.
func NewRig(ctx context.Context, driver host.Driver) (*Rig, error) {
	top, err := sourceTree()
	if err != nil {
		return nil, err
	}
	bin, err := host.NewScratch()
	if err != nil {
		return nil, err
	}
	if dir := os.Getenv(BinEnv); dir != "" {
		for _, name := range programs() {
			err = errors.Join(err, runOutside(ctx, "cp", filepath.Join(dir, name), bin.Dir))
		}
	} else {
		err = runOutside(ctx, "go", "build", "-C", top, "-o", bin.Dir, "./cmd/...")
	}
	if err != nil {
		return nil, errors.Join(err, bin.Remove())
	}
	return &Rig{driver: driver, logDir: filepath.Join(top, "e2e-logs"), bin: bin}, nil
}

// Close removes the rig's copy of the programs.
func (r *Rig) Close() error { return r.bin.Remove() }

func sourceTree() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("found no go.mod above the working directory: run this inside the source tree")
}

// runOutside runs a program on the real machine. Programs are copied this way
// too: a child forked while this process wrote one would keep it from running.
func runOutside(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, bytes.TrimSpace(out))
	}
	return nil
}
