package loop

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Attachments lists, by brick, the loop devices that are attached to a device's
// images, in whichever mount namespace.
func (p *Provisioner) Attachments(dev state.Device) (map[uuid.UUID][]string, error) {
	dir, err := p.open(dev)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := os.ReadDir("/sys/block")
	if err != nil {
		return nil, fmt.Errorf("list loop devices: %w", err)
	}
	found := map[uuid.UUID][]string{}
	for _, entry := range entries {
		// All but an attached loop device have no name, and so no image.
		name, _ := backingName(filepath.Join("/sys/block", entry.Name()))
		brick, ready, _ := parseName(name)
		img, err := dir.image(brick)
		if !ready || err != nil {
			continue
		}
		node, file, err := inspectIfNamed(entry.Name(), name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if img.backs(file) {
			found[brick] = append(found[brick], node.Name())
		}
		_ = node.Close()
	}
	return found, nil
}
