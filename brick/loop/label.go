package loop

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/brick/storage"
	"github.com/bricklayer-storage/bricklayer/state"
)

const labelName = "bricklayer-device.json"

// label says which device a directory is.
type label struct {
	// Format is the lowest that can use the device, whichever version labelled it.
	Format   int       `json:"format"`
	DeviceID uuid.UUID `json:"device-id"`
	PeerID   uuid.UUID `json:"peer-id"`
}

// readLabel fails with fs.ErrNotExist if the directory has no label.
func readLabel(dir string) (label, error) {
	path := filepath.Join(dir, labelName)
	text, err := os.ReadFile(path)
	if err != nil {
		return label{}, err
	}
	var l label
	err = json.Unmarshal(text, &l)
	if l.Format > state.Format {
		return label{}, fmt.Errorf("label %s has format %d, and this version reads up to %d; upgrade glusterd2", path, l.Format, state.Format)
	}
	if err != nil || l.Format < 1 || l.DeviceID == uuid.Nil {
		return label{}, fmt.Errorf("label %s is damaged; restore it, or delete it if the directory is no longer a device", path)
	}
	return l, nil
}

func (d directory) writeLabel(dev state.Device) error {
	text, err := json.Marshal(label{state.FirstFormat, dev.ID, dev.PeerID})
	if err == nil {
		err = renameio.WriteFile(filepath.Join(d.Name(), labelName), append(text, '\n'), 0o644, renameio.WithTempDir(d.Name()))
	}
	if err != nil {
		return fmt.Errorf("label %s: %w", d.Name(), err)
	}
	return d.Sync()
}

func openDirectory(path string) (directory, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	return directory{File: f}, err
}

// open finds the directory that carries the device's label.
func (p *Provisioner) open(dev state.Device) (directory, error) {
	dir, err := p.find(dev)
	if err != nil {
		p.forget(dev.ID)
		return dir, err
	}
	kept, _ := p.caches.LoadOrStore(dev.ID, &imageCache{})
	dir.cache = kept.(*imageCache)
	return dir, nil
}

// forget drops the image cache of a device that has gone, since watches are scarce.
func (p *Provisioner) forget(device uuid.UUID) {
	if kept, ok := p.caches.LoadAndDelete(device); ok {
		kept.(*imageCache).close()
	}
}

func (p *Provisioner) find(dev state.Device) (directory, error) {
	dir, err := openLabelled(dev.Path, dev.ID)
	if err == nil {
		return dir, nil
	}
	if p.Paths != nil {
		for _, path := range p.Paths() {
			if dir, err := openLabelled(path, dev.ID); err == nil {
				return dir, nil
			}
		}
	}
	return directory{}, storage.Errorf(storage.ErrDeviceMissing, "device %s is not available: %w", dev.Path, err)
}

// errElsewhere says that a path was examined, and is not the wanted device.
var errElsewhere = errors.New("mount the device's disk there")

func openLabelled(path string, device uuid.UUID) (directory, error) {
	dir, err := openDirectory(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
		return directory{}, fmt.Errorf("there is no such directory; %w", errElsewhere)
	}
	if err != nil {
		return directory{}, err
	}
	l, err := readLabel(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("the directory has no %s; %w", labelName, errElsewhere)
	case err == nil && l.DeviceID != device:
		err = fmt.Errorf("the directory is labelled as device %s, not %s; %w", l.DeviceID, device, errElsewhere)
	}
	if err != nil {
		_ = dir.Close()
		return directory{}, err
	}
	return dir, nil
}
