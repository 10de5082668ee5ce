package ondisk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/bricklayer-storage/bricklayer/internal/crash"
)

// MaxAttribute is the kernel's limit on a value, and on a list of names.
const MaxAttribute = 64 << 10

// ListAttributes names a file's extended attributes, and ends with an empty name. It follows no link.
func ListAttributes(path string) ([]string, error) {
	list := make([]byte, 1024)
	n, err := unix.Llistxattr(path, list)
	if errors.Is(err, unix.ERANGE) {
		list = make([]byte, MaxAttribute)
		n, err = unix.Llistxattr(path, list)
	}
	if err != nil {
		return nil, err
	}
	return strings.Split(string(list[:n]), "\x00"), nil
}

// RaiseCounters makes the chosen big-endian counters of an attribute at least one. It
// follows no link.
func RaiseCounters(path, name string, chosen []bool, width int) (was bool, err error) {
	value := make([]byte, len(chosen)*width)
	if _, err := unix.Lgetxattr(path, name, value); err != nil && !errors.Is(err, unix.ENODATA) {
		return false, err
	}
	was = true
	for i, wanted := range chosen {
		if end := (i + 1) * width; wanted && binary.BigEndian.Uint32(value[end-4:]) == 0 {
			value[end-1], was = 1, false
		}
	}
	if was {
		return true, nil
	}
	err = unix.Lsetxattr(path, name, value, 0)
	crash.Point("blamed a slot")
	return false, err
}

// Attribute reads an extended attribute, or returns nil if the file lacks it. It follows links.
func Attribute(path, name string) ([]byte, error) {
	value := make([]byte, MaxAttribute)
	n, err := unix.Getxattr(path, name, value)
	if errors.Is(err, unix.ENODATA) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return append([]byte{}, value[:n]...), nil
}
