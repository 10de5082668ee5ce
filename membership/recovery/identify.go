package recovery

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/state"
)

func (r *Recovery) identify() error {
	request := r.request
	own, err := identity.Read(request.StateDir)
	lost := errors.Is(err, fs.ErrNotExist) || errors.Is(err, identity.ErrDamaged)
	switch {
	case err != nil && !lost:
		return err
	case own.External:
		return errors.New("this pool uses an external etcd; recover that with etcd's own tools")
	case request.Backup == "" && request.Rejoin:
		return errors.New("--rejoin needs --from-backup")
	case request.Backup == "" && lost:
		return fmt.Errorf("%s holds no peer's identity; check --localstatedir, or use --from-backup", request.StateDir)
	case request.Backup == "":
		r.id = own
		return nil
	}

	if r.manifest, err = backup.Read(request.Backup, io.Discard); err != nil {
		return err
	}
	if !lost && own.PoolID == r.manifest.PoolID {
		if request.Rejoin {
			return errors.New("this peer still knows who it is, and follows the pool by itself; start its daemon")
		}
		r.id = own
		return nil
	}
	if known := lastKnown(request.StateDir, own); !lost && len(known.Volumes())+len(known.Devices())+len(known.Peers()) > 1 {
		return fmt.Errorf("%s belongs to another pool than the backup, and that pool is in use; give an empty --localstatedir", request.StateDir)
	}
	return r.restoreIdentity()
}

func (r *Recovery) restoreIdentity() error {
	request, manifest := r.request, r.manifest
	wanted := request.Peer
	if wanted == "" {
		wanted = request.Hostname
	}
	var names []string
	var matches []state.Peer
	for _, p := range manifest.Peers {
		names = append(names, fmt.Sprintf("%s (%s)", p.Name, p.ID))
		if strings.EqualFold(p.Name, wanted) || strings.EqualFold(p.ID.String(), wanted) {
			matches = append(matches, p)
		}
	}
	if len(matches) == 0 && request.Peer == "" && !request.Rejoin {
		// A machine that the pool never knew becomes a new peer of it.
		matches = []state.Peer{{ID: uuid.New(), Admission: uuid.New()}}
	}
	if len(matches) != 1 {
		return fmt.Errorf("%q names %d of the backup's peers; say with --peer which this machine is: %s",
			wanted, len(matches), strings.Join(names, ", "))
	}
	r.restored = true
	r.id = identity.Identity{Format: manifest.Format, PeerID: matches[0].ID, Membership: identity.Membership{
		PoolID:     manifest.PoolID,
		Generation: manifest.Generation,
		Admission:  matches[0].Admission,
		Authority:  manifest.Authority,
		Contacts:   identity.ContactsOf(manifest.Peers),
	}}
	if stamp := embedded.DirIn(request.StateDir).Epoch(); stamp.Pool == manifest.PoolID {
		r.id.Generation = max(r.id.Generation, stamp.Generation)
	}
	return nil
}
