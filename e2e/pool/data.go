package pool

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
)

// Files maps the paths of files, relative to a volume, to their SHA-256 sums.
type Files map[string]string

// With returns the files of both sets.
func (f Files) With(more Files) Files {
	all := Files{}
	maps.Copy(all, f)
	maps.Copy(all, more)
	return all
}

// missingFrom says which of the files are absent from found, or differ there.
func (f Files) missingFrom(found Files) error {
	if len(f) == 0 {
		return errors.New("there are no files to look for")
	}
	var wrong []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		if sum, ok := found[name]; !ok {
			wrong = append(wrong, name+" is missing")
		} else if sum != f[name] {
			wrong = append(wrong, name+" differs")
		}
	}
	if len(wrong) > 0 {
		return fmt.Errorf("%d of %d files are wrong: %s", len(wrong), len(f), strings.Join(wrong[:min(len(wrong), 10)], ", "))
	}
	return nil
}

// source makes files whose names and bytes depend on its seed alone.
type source struct {
	dir    string
	random *rand.ChaCha8
	made   int
	// perDir, unless it is 0, is how many files go into each of a series of
	// directories below dir.
	perDir int
}

func newSource(seed uint64) *source {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	return &source{dir: fmt.Sprintf("seed-%d", seed), random: rand.NewChaCha8(key)}
}

// writeNext writes and syncs one more file of at most limit bytes below root.
func (s *source) writeNext(ctx context.Context, n *Node, root string, limit uint64) (name, sum string, err error) {
	dir, first := s.dir, s.made == 0
	if s.perDir > 0 {
		dir, first = fmt.Sprintf("%s/part-%03d", s.dir, s.made/s.perDir), s.made%s.perDir == 0
	}
	if first {
		if _, err := n.Try(ctx, "mkdir", "-p", path.Join(root, dir)); err != nil {
			return "", "", err
		}
	}
	s.made++
	name = fmt.Sprintf("%s/file-%04d", dir, s.made)
	content := make([]byte, 1+s.random.Uint64()%limit)
	if _, err := s.random.Read(content); err != nil {
		return "", "", err
	}
	return name, fmt.Sprintf("%x", sha256.Sum256(content)), n.write(ctx, path.Join(root, name), string(content))
}

// RequireFiles fails the scenario unless a directory, such as a brick's, holds
// all the given files now. It may hold others.
func (n *Node) RequireFiles(dir string, want Files) {
	n.t.Helper()
	found, err := n.checksums(n.t.Context(), dir)
	require.NoError(n.t, err)
	require.NoError(n.t, want.missingFrom(found), "%s:%s", n.Name(), dir)
}

func (n *Node) checksums(ctx context.Context, dir string) (Files, error) {
	result, err := n.Try(ctx, "find", dir, "-name", ".glusterfs*", "-prune", "-o", "-type", "f", "-exec", "sha256sum", "{}", "+")
	if err != nil {
		return nil, err
	}
	found := Files{}
	for line := range strings.Lines(result.Stdout) {
		sum, file, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		found[strings.TrimPrefix(file, dir+"/")] = sum
	}
	return found, nil
}
