package compare

import (
	"bytes"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state/wire"
)

// NameList has each name once, in the order of its first adding.
type NameList struct {
	Names []wire.Name
	has   map[NameKey]bool
}

// NameKey is a name as the key of a map.
type NameKey struct {
	directory uuid.UUID
	base      string
}

// Add appends the names that are new.
func (l *NameList) Add(names ...wire.Name) {
	if l.has == nil {
		l.has = map[NameKey]bool{}
	}
	for _, name := range names {
		if key := (NameKey{name.Directory, string(name.Base)}); !l.has[key] {
			l.Names, l.has[key] = append(l.Names, name), true
		}
	}
}

// SameName returns a test for equality with a.
func SameName(a wire.Name) func(wire.Name) bool {
	return func(b wire.Name) bool { return a.Directory == b.Directory && bytes.Equal(a.Base, b.Base) }
}

// KeyOf returns a name's key.
func KeyOf(name wire.Name) NameKey { return NameKey{name.Directory, string(name.Base)} }

// WithName adds the names that are new.
func WithName(names []wire.Name, more ...wire.Name) []wire.Name {
	for _, name := range more {
		if !HasName(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// HasName reports whether name is among names.
func HasName(names []wire.Name, name wire.Name) bool {
	return slices.ContainsFunc(names, SameName(name))
}
