package process

import (
	"context"
	"fmt"
	"strings"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

// TranslatorDir returns where the installed GlusterFS keeps its translators.
func TranslatorDir(ctx context.Context) (string, error) {
	program, err := findProgram(brickProgram)
	if err != nil {
		return "", err
	}
	dir, err := command.Run(ctx, program, "--print-xlatordir")
	if err != nil {
		return "", fmt.Errorf("ask GlusterFS where its translators are: %w", err)
	}
	return strings.TrimSpace(string(dir)), nil
}
