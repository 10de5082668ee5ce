// Package explicit makes bricks of directories that an operator named. It
// never deletes such a directory, or a file of the operator's in it.
package explicit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/glusterfs/brickroot"
	"github.com/bricklayer-storage/bricklayer/glusterfs/ondisk"
	"github.com/bricklayer-storage/bricklayer/internal/crash"
	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/state"
)

// claim says which brick took a directory. It is written before the volume id,
// so a take that was cut short can be resumed or undone. It is a file because
// GlusterFS copies the attributes of one replica's root to the others.
type claim struct {
	Brick uuid.UUID `json:"brick"`
	// Previous is the volume id that the directory carried before, or uuid.Nil.
	Previous uuid.UUID `json:"previous"`
	// Position is the brick's place in its subvolume, from 1, or 0 if unknown.
	Position int `json:"position,omitempty"`
	// Earlier is the claim that this one took the place of, for Undo.
	Earlier *claim `json:"earlier,omitempty"`
}

func claimPath(dir string) string { return filepath.Join(ondisk.MetaPath(dir), "bricklayer-claim") }

// claimOn returns the zero claim for a directory that has none.
func claimOn(dir string) (c claim, err error) {
	raw, err := os.ReadFile(claimPath(dir))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return c, nil
	}
	if err == nil && json.Unmarshal(raw, &c) != nil {
		return claim{}, nil // It is written whole, so this is not one of ours.
	}
	return c, err
}

// Take checks a new brick's directory and makes it the brick's root. It may be
// repeated, also after a crash. An error of class ErrRefused has changed nothing.
// The caller keeps the calls on one peer in sequence.
func Take(b state.Brick, around Surroundings) error {
	c, err := claimOn(b.Path)
	if err != nil {
		return err
	}
	if c.Brick != b.ID {
		found, err := checkDirectory(b, around)
		if err != nil {
			return err
		}
		own := claim{Brick: b.ID, Previous: found.volume, Position: around.Position}
		if c.Brick != uuid.Nil {
			c.Earlier, own.Earlier = nil, &c
		}
		if err := writeClaim(b, found, own); err != nil {
			return err
		}
		crash.Point("claimed a directory")
	}
	if err := unix.Setxattr(b.Path, ondisk.VolumeIDAttribute, b.VolumeID[:], 0); err != nil {
		return fmt.Errorf("set %s on %s: %w", ondisk.VolumeIDAttribute, b.Path, err)
	}
	return brickroot.Prepare(b.Path, b.VolumeID)
}

// Check returns the error with which Take would refuse a directory, and changes nothing.
func Check(b state.Brick, around Surroundings) error {
	_, err := checkDirectory(b, around)
	return err
}

func checkDirectory(b state.Brick, around Surroundings) (directory, error) {
	found, err := examine(b.Path)
	if err != nil {
		return found, err
	}
	if found.wasBrick {
		found.servedBy = servedBy(found.path, around.Own)
	}
	return found, check(b, found, around.resolved())
}

// Verify is brickroot.Verify for a brick that has taken its directory. It also
// refuses another brick of the volume, as when the disk that was replaced is
// mounted again: that lacks writes, and nothing blames it for them.
func Verify(b state.Brick) error {
	if err := brickroot.Verify(b.Path, b.VolumeID); err != nil {
		return err
	}
	c, err := claimOn(b.Path)
	if err == nil && c.Brick != uuid.Nil && c.Brick != b.ID {
		return fmt.Errorf("%w: %s holds brick %s, not %s", brickroot.ErrForeign, b.Path, c.Brick, b.ID)
	}
	return err
}

func writeClaim(b state.Brick, found directory, c claim) error {
	if found.missing {
		if err := os.MkdirAll(b.Path, 0o755); err != nil {
			return fmt.Errorf("make the brick's directory: %w", err)
		}
		// This becomes the mode of the volume's root, so no umask may narrow it.
		if err := os.Chmod(b.Path, 0o755); err != nil {
			return err
		}
	}
	if b.Successor {
		if err := clearAttributes(b.Path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(ondisk.MetaPath(b.Path), 0o700); err != nil {
		return fmt.Errorf("mark the brick's directory: %w", err)
	}
	return c.write(b.Path)
}

func (c claim) write(dir string) error {
	raw, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if err := durable.WriteFile(claimPath(dir), raw, 0o600); err != nil {
		return fmt.Errorf("mark the brick's directory: %w", err)
	}
	return durable.SyncDir(dir)
}

// Undo gives a directory back the volume id, or the lack of one, that it had
// before Take. It leaves alone a directory that b did not take.
func Undo(b state.Brick) error {
	c, err := claimOn(b.Path)
	if err != nil || c.Brick != b.ID {
		return err
	}
	if c.Previous != uuid.Nil {
		err = unix.Setxattr(b.Path, ondisk.VolumeIDAttribute, c.Previous[:], 0)
	} else {
		err = unix.Removexattr(b.Path, ondisk.VolumeIDAttribute)
		if errors.Is(err, unix.ENODATA) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("take the volume id off %s: %w", b.Path, err)
	}
	if err := durable.SyncDir(b.Path); err != nil {
		return err
	}
	if c.Earlier != nil {
		return c.Earlier.write(b.Path)
	}
	if err := os.Remove(claimPath(b.Path)); err != nil {
		return err
	}
	// These go only if they are empty, and hinder nothing if they stay.
	_ = unix.Rmdir(ondisk.IndicesPath(b.Path))
	_ = unix.Rmdir(ondisk.MetaPath(b.Path))
	return nil
}
