package files

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// After returns what an operation leaves if it succeeds. It changes nothing of l.
func (l Listing) After(op Op) Listing {
	next := Listing{}
	maps.Copy(next, l)
	switch op.Kind {
	case Create, Mkdir:
		next[op.Path] = Entry{ID: strconv.FormatUint(op.Seed, 10), Dir: op.Kind == Mkdir, Mode: op.Mode, Data: op.bytes()}
	case Link:
		next[op.To] = l[op.Path]
	case Remove:
		delete(next, op.Path)
	case Rename:
		for name, entry := range l {
			if within(name, op.Path) {
				delete(next, name)
				next[op.To+strings.TrimPrefix(name, op.Path)] = entry
			}
		}
	case Read:
	default:
		changed := l[op.Path].after(op)
		for name, entry := range l {
			if entry.ID == changed.ID {
				next[name] = changed
			}
		}
	}
	return next
}

func within(name, dir string) bool { return name == dir || strings.HasPrefix(name, dir+"/") }

func (e Entry) after(op Op) Entry {
	switch op.Kind {
	case Overwrite:
		e.Data = resized(e.Data, max(len(e.Data), op.Offset+op.Length))
		copy(e.Data[op.Offset:], op.bytes())
	case Rewrite:
		e.Data = op.bytes()
	case Append:
		e.Data = slices.Concat(e.Data, op.bytes())
	case Truncate:
		e.Data = resized(e.Data, op.Length)
	case Chmod:
		e.Mode = op.Mode
	case Chown:
		e.UID, e.GID = op.UID, op.GID
	case SetAttr:
		attrs := map[string]string{}
		maps.Copy(attrs, e.Attrs)
		attrs[op.To] = op.value()
		e.Attrs = attrs
	case RemoveAttr:
		e.Attrs = maps.Clone(e.Attrs)
		delete(e.Attrs, op.To)
	}
	return e
}

func resized(data []byte, length int) []byte {
	next := make([]byte, length)
	copy(next, data)
	return next
}

// Outcome holds the states that a tree may be in: one if all its operations
// succeeded, and otherwise each that the failed one passes through. That one may
// take effect at any later time, in part or never, so it must be the tree's last.
type Outcome []Listing

// AfterFailed returns what an operation may leave if it fails or is cut short.
func (l Listing) AfterFailed(op Op) Outcome {
	if op.Kind == Create || op.Kind == Rewrite {
		unwritten := op
		unwritten.Length = 0
		return Outcome{l, l.After(unwritten), l.After(op)}
	}
	return Outcome{l, l.After(op)}
}
