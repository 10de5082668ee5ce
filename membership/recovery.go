package membership

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/sirupsen/logrus"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/membership/backup"
	"github.com/bricklayer-storage/bricklayer/membership/embedded"
	"github.com/bricklayer-storage/bricklayer/membership/identity"
	"github.com/bricklayer-storage/bricklayer/membership/mesh"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// RecoveryRequest is an operator's command, for a daemon that is stopped.
type RecoveryRequest struct {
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
	request RecoveryRequest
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

// PlanRecovery checks a request against the disk and the other peers. It
// changes nothing.
func PlanRecovery(ctx context.Context, request RecoveryRequest) (*Recovery, error) {
	r := &Recovery{request: request}
	if err := r.identify(); err != nil {
		return nil, err
	}
	r.known = lastKnown(request.StateDir, r.id)
	if r.peers = r.known.Peers(); len(r.peers) == 0 {
		r.peers = r.manifest.Peers
	}
	if err := r.askOthers(ctx); err != nil {
		return nil, err
	}
	if r.own, r.unusable = r.checkOwnCopy(ctx); ctx.Err() != nil {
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
	return store.Open(store.Config{Epoch: epoch, Journal: filepath.Join(stateDir, journalName)}).Snapshot()
}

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
		return fmt.Errorf("%q names %d of the backup's peers; say with --peer which this machine is: %s", wanted, len(matches), strings.Join(names, ", "))
	}
	r.restored = true
	r.id = identity.Identity{Format: manifest.Format, PeerID: matches[0].ID, Membership: identity.Membership{
		PoolID:     manifest.PoolID,
		Generation: manifest.Generation,
		Admission:  matches[0].Admission,
		Authority:  manifest.Authority,
		Contacts:   contactsIn(manifest.Peers),
	}}
	if stamp := embedded.DirIn(request.StateDir).Epoch(); stamp.Pool == manifest.PoolID {
		r.id.Generation = max(r.id.Generation, stamp.Generation)
	}
	return nil
}

func (r *Recovery) askOthers(ctx context.Context) error {
	certs, err := identity.NewCerts(r.id, time.Hour, time.Now)
	if err != nil {
		return err
	}
	prober := mesh.New(mesh.Config{Self: r.id.PeerID, Certs: certs, Lease: 10 * time.Second, Revoked: func(uuid.UUID) bool { return false }})
	var (
		mu      sync.Mutex
		wg      sync.WaitGroup
		removed bool
	)
	r.others = map[uuid.UUID]mesh.Heartbeat{}
	for id, address := range r.id.Contacts {
		wg.Go(func() {
			beat, err := prober.ProbeAt(ctx, id, address)
			mu.Lock()
			defer mu.Unlock()
			if removed = removed || mesh.Removed(err); err == nil {
				r.others[id] = beat
			}
		})
	}
	wg.Wait()
	if removed {
		// The others would never follow it, and there would be two pools.
		return errors.New("this peer was removed from the pool; recover on one that is still in it")
	}
	if duplicate, ok := r.others[r.id.PeerID]; ok {
		return fmt.Errorf("this peer's daemon is running at %s; stop it first", duplicate.PeerAddress)
	}
	return ctx.Err()
}

// awaitFreshReports asks once more if a peer reports a quorum that the voters who answer
// do not make up, since its report may date from before they died. It may as well reach
// voters that this peer does not, so its silence withdraws nothing.
func (r *Recovery) awaitFreshReports(ctx context.Context, ask func(context.Context) error) error {
	earlier := r.others
	if _, reported := r.quorateWitness(); !reported || needNoRecovery(r.voters()) {
		return nil
	}
	if !wake.After(ctx, store.QuorateLag+time.Second) {
		return ctx.Err()
	}
	if err := ask(ctx); err != nil {
		return err
	}
	for id, beat := range earlier {
		if _, heard := r.others[id]; !heard && reportsQuorum(beat) {
			r.others[id] = beat
		}
	}
	return nil
}

// A voter learns at once that its leader is gone. Any other peer may reach
// voters that this one does not.
func reportsQuorum(beat mesh.Heartbeat) bool {
	return beat.Quorate && (beat.Member.Leader != 0 || beat.Member.Phase != mesh.Running)
}

// quorateWitness names a peer which says that the pool has quorum.
func (r *Recovery) quorateWitness() (name string, found bool) {
	for _, beat := range r.others {
		if reportsQuorum(beat) {
			return beat.Name, true
		}
	}
	return "", false
}

// checkQuorumIsLost refuses while the pool can do without a recovery, which
// would throw away whatever only the other voters know.
func (r *Recovery) checkQuorumIsLost() error {
	if name, found := r.quorateWitness(); found {
		return fmt.Errorf("the pool still has quorum, as %s reports, and needs no recovery; start this daemon, and it catches up by itself", name)
	}
	if voters := r.voters(); needNoRecovery(voters) {
		return fmt.Errorf("the pool still has quorum once this daemon runs, with %d of %d voters, and needs no recovery; start it", voters.Up(), len(voters.Members))
	}
	return nil
}

func needNoRecovery(voters quorum.Group) bool { return len(voters.Members) > 1 && voters.Quorate() }

// voters tells which voters run, or would once this daemon does.
func (r *Recovery) voters() quorum.Group {
	var voters quorum.Group
	for _, seat := range r.known.Seats() {
		member := r.others[seat.PeerID].Member
		up := member.Phase == mesh.Running && member.ID == seat.MemberID
		if seat.PeerID == r.id.PeerID {
			up = r.unusable == nil && r.rolledBack() == nil && r.id.MemberID == seat.MemberID
		}
		if !seat.Learner {
			voters.Members = append(voters.Members, quorum.Member{Up: up})
		}
	}
	return voters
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
		return []string{fmt.Sprintf("This machine will be peer %s (%s) of pool %s again, with the pool's secret. It follows the pool when its daemon starts. Nothing is lost.", name, r.id.PeerID, r.id.PoolID)}
	}

	lines := []string{fmt.Sprintf("Peer %s (%s) will be the sole voter of pool %s, in a new generation. The other peers follow when they reach it.", name, r.id.PeerID, r.id.PoolID)}
	if r.request.Backup != "" {
		lines = append(lines, fmt.Sprintf("The records come from the backup of %s. Every change since then is lost. Bricks made since are kept and reported, and are not served.",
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
		lines = append(lines, fmt.Sprintf("No answer from %s. Make sure that they are off: voters that run where no recovered peer can reach them go on as a second pool.", strings.Join(silent, ", ")))
	}
	return lines
}

// Apply carries the recovery out. The identity file is its commit point: before
// that nothing has changed, and after it the daemon's start finishes the rest.
func (r *Recovery) Apply(ctx context.Context) error {
	stateDir, id := r.request.StateDir, r.id
	dir := embedded.DirIn(stateDir)
	id.MemberID, id.Founding = 0, !r.request.Rejoin
	if !id.Founding && r.unusable == nil && dir.Epoch() == (store.Epoch{Pool: id.PoolID, Generation: id.Generation}) {
		// Only the identity was lost. The pool may need this member for its
		// quorum, or have no other.
		id.MemberID = r.own.MemberID
	}
	if id.Founding {
		id.Generation = r.nextGeneration(time.Now())
		if err := r.stage(ctx, dir, store.Epoch{Pool: id.PoolID, Generation: id.Generation}); err != nil {
			return err
		}
	}
	if _, err := os.Stat(filepath.Join(stateDir, identity.SecretName)); r.restored || (err != nil && r.request.Backup != "") {
		if err := identity.WriteSecret(stateDir, r.manifest.Secret); err != nil {
			return err
		}
	}
	if err := identity.Write(stateDir, id); err != nil || !id.Founding {
		return err
	}
	if dir.Exists() {
		if _, err := dir.SetAside("superseded", time.Now()); err != nil {
			return err
		}
	}
	return dir.Adopt()
}

// nextGeneration goes by the clock where it can, so that a recovery outranks
// earlier ones that this peer or its backup never heard of.
func (r *Recovery) nextGeneration(now time.Time) uint64 {
	highest := max(r.id.Generation, r.manifest.Generation)
	for _, beat := range r.others {
		highest = max(highest, beat.Generation)
	}
	return max(highest+1, uint64(max(0, now.UnixMilli())))
}

func (r *Recovery) stage(ctx context.Context, dir embedded.Dir, epoch store.Epoch) (err error) {
	scratch := string(dir) + ".scratch"
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()

	database := filepath.Join(scratch, "store.db")
	if r.request.Backup == "" {
		err = dir.Export(ctx, scratch, database, r.request.Log)
	} else {
		err = extract(r.request.Backup, database)
	}
	if err != nil {
		return err
	}
	// The steward corrects the address once the daemon runs.
	return dir.Staged().Restore(database, r.id.PeerID.String(), "localhost:2380", epoch, r.request.Backup != "")
}

func extract(archive, database string) error {
	if err := backup.Extract(archive, database); err != nil {
		return err
	}
	if err := embedded.CheckDatabase(database); err != nil {
		return fmt.Errorf("%s: %w; use an older backup", archive, err)
	}
	return nil
}
