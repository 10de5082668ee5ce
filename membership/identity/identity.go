// Package identity keeps who a peer is and which pool it belongs to, and
// turns that into the certificates of its connections.
package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/internal/durable"
	"github.com/bricklayer-storage/bricklayer/state"
)

// FileName is the identity's file in the state directory.
const FileName = "identity.json"

// JournalName is the file beside it that holds the last known records.
const JournalName = "last-known.jsonl"

// FirstGeneration is the generation of a pool that was never recovered.
const FirstGeneration = 1

// ErrDamaged is returned for an identity file that cannot be understood.
var ErrDamaged = errors.New("the identity file is damaged")

// ErrReplaced is returned for a change to a File after its Replace.
var ErrReplaced = errors.New("this peer is moving to another pool or generation")

// Identity is all that a peer must know before it reaches the store. It is one
// file, so joining, leaving and recovering each have one commit point.
type Identity struct {
	// Format is the pool's, as last seen.
	Format int       `json:"format"`
	PeerID uuid.UUID `json:"peer-id"`
	Membership
	// External is set if the pool's records are in an etcd of the operator's.
	External bool `json:"external,omitempty"`
	// Founding is set until this peer has opened the generation in the store.
	Founding bool `json:"founding,omitempty"`
	// MemberID is this peer's etcd member, or 0. It is kept outside etcd's
	// directory so that the loss of that directory is noticed.
	MemberID uint64 `json:"member-id,omitempty"`
	// JoinedWith is the id of the last token that brought this peer into a pool.
	// It outlasts a removal, so a start that still names that token ignores it.
	JoinedWith string `json:"joined-with,omitempty"`
}

// Membership is what a pool hands to a peer that joins it.
type Membership struct {
	PoolID     uuid.UUID `json:"pool-id"`
	Generation uint64    `json:"generation"`
	Admission  uuid.UUID `json:"admission"`
	Authority  Authority `json:"authority"`
	// Contacts holds the last known peer addresses, this peer's included.
	Contacts map[uuid.UUID]string `json:"contacts"`
	// Host is the name or address by which the pool first reached this peer, or else
	// the last that it had to leave. It goes back there when it can. It is empty until
	// another peer has reached this one.
	Host string `json:"host,omitempty"`
}

// ContactsOf maps peers to their recorded addresses.
func ContactsOf(peers []state.Peer) map[uuid.UUID]string {
	addresses := map[uuid.UUID]string{}
	for _, p := range peers {
		addresses[p.ID] = p.PeerAddress
	}
	return addresses
}

// Lone returns the identity of a peer that is about to found a pool of its own.
func Lone(peer uuid.UUID, external bool) (Identity, error) {
	pool := uuid.New()
	authority, err := newAuthority(pool)
	return Identity{
		Format:     state.Format,
		PeerID:     peer,
		Membership: Membership{PoolID: pool, Generation: FirstGeneration, Admission: uuid.New(), Authority: authority},
		External:   external,
		Founding:   true,
	}, err
}

// Read returns the identity in a state directory. The error is fs.ErrNotExist
// if there is none, and ErrDamaged if it cannot be used.
func Read(stateDir string) (Identity, error) {
	var id Identity
	path := filepath.Join(stateDir, FileName)
	raw, err := os.ReadFile(path)
	if err != nil {
		return id, err
	}
	err = json.Unmarshal(raw, &id)
	if id.Format > state.Format {
		return id, fmt.Errorf("%s is in format %d, and this version reads up to %d; run the newer glusterd2", path, id.Format, state.Format)
	}
	if err == nil {
		err = id.check()
	}
	if err != nil {
		return id, fmt.Errorf("%w (%s: %s); %s", ErrDamaged, path, err.Error(), wayBack)
	}
	return id, nil
}

const wayBack = "put it back, or restore it with `glusterd2 recover --from-backup FILE --rejoin`"

func (id Identity) check() error {
	if id.Format == 0 || id.PeerID == uuid.Nil || id.PoolID == uuid.Nil || id.Admission == uuid.Nil || id.Generation == 0 {
		return errors.New("a field is missing")
	}
	_, err := id.Authority.parse()
	return err
}

// Write replaces the identity in a state directory, durably.
func Write(stateDir string, id Identity) error {
	raw, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	if err := durable.WriteFile(filepath.Join(stateDir, FileName), append(raw, '\n'), 0o600); err != nil {
		return fmt.Errorf("write the identity file: %w", err)
	}
	return nil
}

// File is the identity of a running daemon.
type File struct {
	dir string

	mu       sync.Mutex
	id       Identity
	replaced bool
}

// Open reads the identity in a state directory, or makes one for a lone pool.
// traces names entries of the directory that only a peer with an identity
// leaves. If one exists, the identity was lost, and no new one is made.
func Open(stateDir string, external bool, traces ...string) (*File, error) {
	id, err := Read(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		for _, trace := range traces {
			if _, err := os.Stat(filepath.Join(stateDir, trace)); err == nil {
				return nil, fmt.Errorf("%s has %q but no %s; %s", stateDir, trace, FileName, wayBack)
			}
		}
		if id, err = Lone(uuid.New(), external); err == nil {
			err = Write(stateDir, id)
		}
	}
	if err != nil {
		return nil, err
	}
	if err := id.CheckStore(external); err != nil {
		return nil, err
	}
	return &File{dir: stateDir, id: id}, nil
}

// CheckStore fails if the pool's records are not in the given kind of etcd.
func (id Identity) CheckStore(external bool) error {
	if id.External != external {
		return fmt.Errorf("this peer's pool was made with noembed=%t, and its records are not where noembed=%t looks; set it back",
			id.External, external)
	}
	return nil
}

// Get returns the identity. Its Contacts must not be changed in place.
func (f *File) Get() Identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.id
}

// Update changes the identity within its pool and generation.
func (f *File) Update(change func(*Identity)) error { return f.write(change, false) }

// Replace moves the identity to another pool or generation. The File takes no
// change afterwards, so work that was under way for the old one cannot undo it.
func (f *File) Replace(change func(*Identity)) error { return f.write(change, true) }

func (f *File) write(change func(*Identity), last bool) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.replaced {
		return ErrReplaced
	}
	next := f.id
	change(&next)
	if err := Write(f.dir, next); err != nil {
		return err
	}
	f.replaced = last
	if !last {
		f.id = next
	}
	return nil
}
