package files

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
)

const (
	// namesInDir is low so that names are used again, and renames replace files.
	namesInDir = 6
	mostNames  = 16
	smallFile  = 8 << 10
	// A large write takes several of GlusterFS's requests, and its heal several
	// blocks. One write in largeOdds is large, until a tree holds mostBytes.
	largeFile = 2 << 20
	largeOdds = 8
	mostBytes = 2 << 20
)

// Choose returns a random operation that a sound file system would carry out on
// the tree. Each name that it makes begins with prefix, so that trees can share
// their top directory.
func (l Listing) Choose(random *rand.Rand, prefix string) Op {
	kinds := append(Kinds(), Create, Overwrite, Rename, Rename, Read, Read, Read)
	dirs, held := []string{Root}, 0
	for _, name := range names(l) {
		if held += len(l[name].Data); l[name].Dir {
			dirs = append(dirs, name)
		}
	}
	anyName := func() string {
		return path.Join(pick(random, dirs), fmt.Sprintf("%s.%d", prefix, random.IntN(namesInDir)))
	}
	for {
		op := Op{Kind: pick(random, kinds), Path: anyName(), Seed: random.Uint64()}
		// Half of the reads are of any name, which may have been removed.
		if len(l) > 0 && op.Kind != Create && op.Kind != Mkdir && (op.Kind != Read || random.IntN(2) == 0) {
			op.Path = pick(random, names(l))
		}
		length, size := 1+random.IntN(smallFile), len(l[op.Path].Data)
		if held < mostBytes && random.IntN(largeOdds) == 0 {
			length = 1 + random.IntN(largeFile)
		}
		switch op.Kind {
		case Create:
			op.Mode, op.Length = 0o644, length
		case Mkdir:
			op.Mode = 0o755
		case Overwrite:
			// It may begin beyond the end, and leave a hole.
			op.Offset, op.Length = random.IntN(size+size/8+1), length
		case Rewrite, Append:
			op.Length = length
		case Truncate:
			op.Length = pick(random, []int{0, random.IntN(size + 1), random.IntN(size + 1), size + length})
		case Rename, Link:
			op.To = anyName()
		case Chmod:
			op.Mode = 0o700 | random.Uint32N(0o100)
		case Chown:
			op.UID, op.GID = 1000+random.Uint32N(1000), 1000+random.Uint32N(1000)
		case SetAttr, RemoveAttr:
			op.To, op.Length = fmt.Sprintf("user.%d", random.IntN(3)), 1+random.IntN(200)
		}
		if l.allows(op) {
			return op
		}
	}
}

func (l Listing) allows(op Op) bool {
	entry, exists := l[op.Path]
	target, taken := l[op.To]
	switch op.Kind {
	case Read:
		return true
	case Create, Mkdir:
		return !exists && len(l) < mostNames
	case Overwrite, Rewrite, Append, Truncate:
		return exists && !entry.Dir
	case Link:
		return exists && !entry.Dir && !taken && len(l) < mostNames
	case Rename:
		replaces := entry.Dir == target.Dir && entry.ID != target.ID && l.childless(op.To)
		return exists && !within(op.To, op.Path) && (!taken || replaces)
	case Remove:
		return exists && l.childless(op.Path)
	case RemoveAttr:
		return entry.Attrs[op.To] != ""
	}
	return exists
}

func (l Listing) childless(name string) bool {
	return !slices.ContainsFunc(names(l), func(other string) bool { return path.Dir(other) == name })
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
