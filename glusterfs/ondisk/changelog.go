package ondisk

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

// Places in a Changelog.
const (
	DataChanges  = 0
	EntryChanges = 2
)

// Changelog is the value of a replica's dirty or blame attribute: a count for each of
// data, metadata and entry changes.
type Changelog [3]uint32

// Changelogs is the dirty count of a file, and its blames of those slots for which
// it has an attribute.
type Changelogs struct {
	Dirty  Changelog
	Blames map[string]Changelog
}

// ReadChangelogs reads a file's dirty count, and its blames of the slots.
func ReadChangelogs(path string, slots []string) (c Changelogs, err error) {
	if c.Dirty, _, err = ReadChangelog(path, AFRDirty); err != nil {
		return c, err
	}
	c.Blames = map[string]Changelog{}
	for _, slot := range slots {
		blame, found, err := ReadChangelog(path, AFRPrefix+slot)
		if err != nil {
			return c, err
		} else if found {
			c.Blames[slot] = blame
		}
	}
	return c, nil
}

// ReadChangelog reads the attribute of that name, if the file has it.
func ReadChangelog(path, name string) (c Changelog, found bool, err error) {
	value, err := Attribute(path, name)
	if err != nil || value == nil {
		return c, false, err
	}
	_, err = binary.Decode(value, binary.BigEndian, &c)
	return c, true, err
}

// WriteChangelog sets the attribute of that name. The flags are those of setxattr.
func WriteChangelog(path, name string, c Changelog, flags int) error {
	value, _ := binary.Append(nil, binary.BigEndian, c) // An array of numbers always encodes.
	return unix.Setxattr(path, name, value, flags)
}
