// Package inotify decodes what is read from an inotify descriptor.
package inotify

import (
	"bytes"
	"encoding/binary"
	"iter"

	"golang.org/x/sys/unix"
)

// Event is the kernel's inotify_event. Name is empty unless it is about a file in the watched directory.
type Event struct {
	Watch int
	Mask  uint32
	Name  string
}

// Events yields those of one read, which has only whole records.
func Events(read []byte) iter.Seq[Event] {
	const maskAt, lengthAt = 4, 12
	return func(yield func(Event) bool) {
		for records := read; len(records) > 0; {
			word := func(at int) uint32 { return binary.NativeEndian.Uint32(records[at:]) }
			end := unix.SizeofInotifyEvent + word(lengthAt)
			name := bytes.TrimRight(records[unix.SizeofInotifyEvent:end], "\x00")
			if !yield(Event{Watch: int(int32(word(0))), Mask: word(maskAt), Name: string(name)}) {
				return
			}
			records = records[end:]
		}
	}
}
