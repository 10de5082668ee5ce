package site

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// loop is one attachment of a file to a loop device.
type loop struct {
	name string
	// file is the backing file as its host sees it.
	file string
	// sequence tells this attachment from a later one of the same device.
	sequence string
}

// loopsBelow lists the loop devices whose files are under a host's root. It
// reads sysfs alone: opening the device of another would delay its detaching.
func loopsBelow(root string) ([]loop, error) {
	devices, err := os.ReadDir("/sys/block")
	if err != nil {
		return nil, err
	}
	var loops []loop
	for _, device := range devices {
		l := loop{name: device.Name()}
		l.sequence = l.attribute("diskseq")
		if file, ok := strings.CutPrefix(l.attribute("loop/backing_file"), root+"/"); ok {
			if l.sequence == "" {
				return nil, errors.New("loop devices have no diskseq: hosts need Linux 5.15 or later")
			}
			l.file = "/" + file
			loops = append(loops, l)
		}
	}
	return loops, nil
}

// attribute is empty if the device has none of that name, as when detached.
func (l loop) attribute(name string) string {
	value, _ := os.ReadFile("/sys/block/" + l.name + "/" + name)
	return strings.TrimSpace(string(value))
}

func (l loop) attached() bool {
	return l.attribute("loop/backing_file") != "" && l.attribute("diskseq") == l.sequence
}

// detach waits for the attachment to end. A power cut also ends one that was
// made to outlast its last user.
func (l loop) detach() error {
	if l.attribute("loop/autoclear") == "0" && l.attached() {
		device, err := os.Open("/dev/" + l.name)
		if err != nil {
			return err
		}
		if err := errors.Join(unix.IoctlSetInt(int(device.Fd()), unix.LOOP_CLR_FD, 0), device.Close()); err != nil {
			return fmt.Errorf("detach %s from %s: %w", l.name, l.file, err)
		}
	}
	for deadline := time.Now().Add(haltTimeout); l.attached(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s is still attached to %s after %s", l.name, l.file, haltTimeout)
		}
	}
	return nil
}
