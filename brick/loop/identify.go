package loop

import (
	"context"
	"errors"
	"io/fs"

	"github.com/google/uuid"
)

// Identify reads a directory's label.
func (*Provisioner) Identify(_ context.Context, path string) (uuid.UUID, error) {
	l, err := readLabel(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return uuid.Nil, refuse("%s has no %s, so it was never a device; add it without reuse", path, labelName)
	case err != nil:
		return uuid.Nil, refuse("%w", err)
	}
	return l.DeviceID, nil
}
