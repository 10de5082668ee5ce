package files

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
)

// Kind is what an operation does.
type Kind string

// Rewrite empties a file and writes it anew; Overwrite writes at an offset.
const (
	Create     Kind = "create"
	Mkdir      Kind = "mkdir"
	Overwrite  Kind = "overwrite"
	Rewrite    Kind = "rewrite"
	Append     Kind = "append"
	Truncate   Kind = "truncate"
	Rename     Kind = "rename"
	Link       Kind = "link"
	Remove     Kind = "remove"
	Chmod      Kind = "chmod"
	Chown      Kind = "chown"
	SetAttr    Kind = "set attribute"
	RemoveAttr Kind = "remove attribute"
	Read       Kind = "read"
)

// Kinds lists them all.
func Kinds() []Kind {
	return []Kind{Create, Mkdir, Overwrite, Rewrite, Append, Truncate, Rename, Link, Remove, Chmod, Chown, SetAttr, RemoveAttr, Read}
}

// Op is one operation, with the syncs that make it last.
type Op struct {
	Kind Kind
	Path string
	// To is the new name of a rename or link, or the name of an attribute.
	To string
	// Length is how much is written, or what a truncation leaves.
	Offset, Length int
	Mode, UID, GID uint32
	// Seed decides the bytes that are written, and is the ID of what is made.
	Seed uint64
}

func (op Op) String() string {
	text := fmt.Sprintf("%s %s", op.Kind, op.Path)
	switch op.Kind {
	case Create, Rewrite, Append, Truncate:
		return fmt.Sprintf("%s, %d bytes", text, op.Length)
	case Overwrite:
		return fmt.Sprintf("%s, %d bytes at %d", text, op.Length, op.Offset)
	case Rename, Link, SetAttr, RemoveAttr:
		return text + " " + op.To
	case Chmod:
		return fmt.Sprintf("%s %o", text, op.Mode)
	case Chown:
		return fmt.Sprintf("%s %d:%d", text, op.UID, op.GID)
	}
	return text
}

func (op Op) bytes() []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], op.Seed)
	data := make([]byte, op.Length)
	_, _ = rand.NewChaCha8(key).Read(data)
	return data
}

// value is what SetAttr sets.
func (op Op) value() string { return hex.EncodeToString(op.bytes()) }
