// Package install finds the GlusterFS that is installed: its programs, its
// translators and its release.
package install

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// GlusterFS's programs.
const (
	BrickProgram = "glusterfsd"
	// ClientProgram is also the self-heal daemon.
	ClientProgram = "glusterfs"
	HealProgram   = "glfsheal"
)

// Check returns a one-line error if GlusterFS is not installed.
func Check() error {
	for _, program := range []string{BrickProgram, ClientProgram} {
		if _, err := Find(program); err != nil {
			return err
		}
	}
	return nil
}

// Find returns the path of one of GlusterFS's programs.
func Find(program string) (string, error) { return findBelow("/", program) }

func findBelow(root, program string) (string, error) {
	var candidates []string
	if program == HealProgram {
		candidates = privatePaths(root, program)
	}
	// PATH often lacks the sbin folders, so the system's are searched after it.
	candidates = append(candidates, program)
	for _, dir := range filepath.SplitList(command.SystemPath) {
		candidates = append(candidates, filepath.Join(root, dir, program))
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("the program %s is missing: install GlusterFS (on Debian, the package glusterfs-server)", program)
}

// privatePaths looks where distributions and source builds put a program that is
// not meant for users, whatever the architecture.
func privatePaths(root, program string) (paths []string) {
	for _, prefix := range []string{"usr/local", "usr"} {
		for _, dir := range []string{"libexec/glusterfs", "lib*/glusterfs", "lib/*/glusterfs", "sbin"} {
			matches, _ := filepath.Glob(filepath.Join(root, prefix, dir, program)) // The patterns are valid.
			paths = append(paths, matches...)
		}
	}
	return paths
}

// TranslatorDir returns where the installed GlusterFS keeps its translators.
func TranslatorDir(ctx context.Context) (string, error) {
	program, err := Find(BrickProgram)
	if err != nil {
		return "", err
	}
	dir, err := command.Run(ctx, program, "--print-xlatordir")
	if err != nil {
		return "", fmt.Errorf("ask GlusterFS where its translators are: %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}
