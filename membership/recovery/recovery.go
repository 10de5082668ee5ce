// Package recovery carries out `glusterd2 recover`: with its daemon stopped, a peer
// becomes the sole voter of a pool that has lost quorum, or gets its identity back.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Request is an operator's command, for a daemon that is stopped.
type Request struct {
	StateDir string
	// Backup is the file to restore, or empty for this peer's own copy.
	Backup string
	// Rejoin restores only who this peer is. It then follows the pool.
	Rejoin bool
	// Peer, a name or an id, says which of a backup's peers this machine is,
	// if the state directory no longer does. Hostname is tried without it.
	Peer     string
	Hostname string
	Log      logrus.FieldLogger
}

// Recovery is a recovery that was found to be in order, and is not yet done.
type Recovery struct {
	request Request
	// id is the identity to go on with. restored is set if it comes from the
	// backup, whose manifest is zero if there is none.
	id       identity.Identity
	restored bool
	manifest backup.Manifest
	known    *store.Snapshot
	peers    []state.Peer
	// others holds the heartbeats of the peers that answer.
	others map[uuid.UUID]mesh.Heartbeat
	// own describes this peer's own copy of the store, unless unusable says
	// why there is none to go by.
	own      embedded.Log
	unusable error
}

// Plan checks a request against the disk and the other peers. It
// changes nothing.
func Plan(ctx context.Context, request Request) (*Recovery, error) {
	r := &Recovery{request: request}
	if err := r.identify(); err != nil {
		return nil, err
	}
	r.known = lastKnown(request.StateDir, r.id)
	r.peers = r.known.Peers()
	if len(r.peers) == 0 {
		r.peers = r.manifest.Peers
	}
	if err := r.askOthers(ctx); err != nil {
		return nil, err
	}
	r.own, r.unusable = r.checkOwnCopy(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if request.Rejoin {
		return r, nil
	}
	if err := r.awaitFreshReports(ctx, r.askOthers); err != nil {
		return nil, err
	}
	if err := r.checkQuorumIsLost(); err != nil {
		return nil, err
	}
	if request.Backup == "" && r.unusable != nil {
		backups := backup.Dir{Path: filepath.Join(request.StateDir, backup.DirName), Pool: r.id.PoolID}
		return nil, fmt.Errorf("%w; recover on a peer that was a voter, or use --from-backup %s", r.unusable, backups.NewestPath())
	}
	return r, nil
}

func lastKnown(stateDir string, id identity.Identity) *store.Snapshot {
	epoch := store.Epoch{Pool: id.PoolID, Generation: id.Generation}
	return store.Open(store.Config{Epoch: epoch, Journal: filepath.Join(stateDir, identity.JournalName)}).Snapshot()
}

func (r *Recovery) checkOwnCopy(ctx context.Context) (embedded.Log, error) {
	dir := embedded.DirIn(r.request.StateDir)
	if stamp := dir.Epoch(); !dir.HasLog() || (stamp.Generation != 0 && stamp.Pool != r.id.PoolID) {
		return embedded.Log{}, errors.New("this peer holds no copy of the store")
	}
	if err := dir.CheckInChild(ctx); err != nil {
		return embedded.Log{}, err
	}
	return dir.ReadLog()
}

// rolledBack says why this peer's sound copy cannot be resumed. A recovery may
// still begin from it.
func (r *Recovery) rolledBack() error {
	return embedded.DirIn(r.request.StateDir).CheckProgress(r.own)
}

// Describe says what Apply will do and what may be lost, a paragraph a line.
func (r *Recovery) Describe() []string {
	name := r.request.Hostname
	if i := slices.IndexFunc(r.peers, func(p state.Peer) bool { return p.ID == r.id.PeerID }); i >= 0 {
		name = r.peers[i].Name
	}
	if r.request.Rejoin {
		return []string{fmt.Sprintf("This machine will be peer %s (%s) of pool %s again, with the pool's secret. "+
			"It follows the pool when its daemon starts. Nothing is lost.", name, r.id.PeerID, r.id.PoolID)}
	}

	lines := []string{fmt.Sprintf("Peer %s (%s) will be the sole voter of pool %s, in a new generation. "+
		"The other peers follow when they reach it.", name, r.id.PeerID, r.id.PoolID)}
	if r.request.Backup != "" {
		lines = append(lines, fmt.Sprintf("The records come from the backup of %s. Every change since then is lost. "+
			"Bricks made since are kept and reported, and are not served.",
			r.manifest.Created.UTC().Format(time.RFC3339)))
	} else {
		lines = append(lines, "The records come from this peer's own copy. Changes that only the other voters had are lost.")
	}
	if r.request.Backup == "" && r.rolledBack() != nil {
		lines = append(lines, "That copy is an older one that was put back. Every change since it was made is lost.")
	}
	if r.request.Backup != "" && r.unusable == nil && !r.restored {
		lines = append(lines, "This peer's own copy is sound and may be newer. Recovering without --from-backup could lose less.")
	}
	lines = append(lines, "The old store data is kept aside in the state directory. No brick is touched.")

	var silent []string
	for _, p := range r.peers {
		beat, answers := r.others[p.ID]
		if !answers && p.ID != r.id.PeerID {
			silent = append(silent, p.Name)
		}
		if answers && beat.Member.Phase == mesh.Running && (r.request.Backup != "" || beat.Member.Index > r.own.Last) {
			lines = append(lines, fmt.Sprintf("Peer %s holds a copy that may be newer. Recovering there could lose less.", p.Name))
		}
	}
	if len(silent) > 0 {
		lines = append(lines, fmt.Sprintf("No answer from %s. "+
			"Make sure that they are off: voters that run where no recovered peer can reach them go on as a second pool.",
			strings.Join(silent, ", ")))
	}
	return lines
}
