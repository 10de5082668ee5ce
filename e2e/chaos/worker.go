package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/api/client"
	"github.com/bricklayer-storage/bricklayer/e2e/pool"
	"github.com/bricklayer-storage/bricklayer/internal/wake"
)

const (
	// workers is high because many of them wait on a peer that is struck.
	workers = 8
	// longestThought bounds the pause between a worker's requests.
	longestThought = 400 * time.Millisecond
	// firstValue keeps the option above its default, where it changes nothing.
	firstValue = 2000
	// smallSize is enough for each brick of any of the shapes.
	smallSize = 48 * pool.MiB
	largeSize = 320 * pool.MiB
)

// racedNames are the volumes that come and go.
func racedNames() []string { return []string{"raced-1", "raced-2", "raced-3"} }

type shape int

const (
	replicated shape = iota
	arbitrated
	dispersed
	// shapes counts those above, which keep quorum with any one brick down.
	shapes
	// paired is replica 2. By default either brick takes writes alone, and no
	// model could say what a split brain holds. So only the first may.
	paired
)

// door is a way in to the pool: one peer's API.
type door struct {
	name string
	api  *client.Client
}

// worker sends one request after another, and records each.
type worker struct {
	id      int
	random  *rand.Rand
	doors   []door
	history *history
	// kept names the volumes that the clients write to. They are never stopped,
	// and only those in widened gain a subvolume.
	kept, widened []string
	// values counts the values that it has made.
	values int
	// known holds each volume as it last saw it.
	known map[string]api.Volume
}

// newWorker must run on the scenario's goroutine. Ids go from 0 to workers.
func newWorker(id int, seed uint64, p *pool.Pool, h *history) *worker {
	w := &worker{id: id, random: rand.New(rand.NewPCG(seed, uint64(id)+1)), history: h, known: map[string]api.Volume{}}
	for _, peer := range p.Peers {
		w.doors = append(w.doors, door{peer.Name(), peer.API})
	}
	return w
}

// race sends random requests until running ends. Only ctx cuts one short.
func (w *worker) race(ctx, running context.Context) {
	_ = w.list(ctx, pick(w.random, w.doors))
	for wake.After(running, time.Duration(w.random.Int64N(int64(longestThought)))) {
		via := pick(w.random, w.doors)
		switch n := w.random.IntN(10); {
		case n == 0:
			_ = w.list(ctx, via)
		case n <= 2:
			verbs := []verb{read, read, read, read, set, set, set, grow, grow, grow, replace, replace, replace, widen}
			v, names := pick(w.random, verbs), w.kept
			if v == widen {
				names = w.widened
			}
			_ = w.send(ctx, via, v, pick(w.random, names))
		default:
			name := pick(w.random, racedNames())
			_ = w.send(ctx, via, pick(w.random, w.verbsFor(name)), name)
		}
	}
}

// verbsFor favours what would work on the volume as it was last seen. The
// other workers make that wrong often enough.
func (w *worker) verbsFor(name string) []verb {
	switch w.known[name].State {
	case "":
		return []verb{create, create, create, create, read, start, remove}
	case api.VolumeStarted:
		return []verb{stop, stop, stop, set, grow, widen, replace, read, start, remove}
	}
	return []verb{start, start, start, remove, remove, remove, set, grow, replace, read, create, stop}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// newValue returns a number that no worker has used.
func (w *worker) newValue() string {
	w.values++
	return strconv.Itoa(firstValue + w.values*(workers+1) + w.id)
}

func (w *worker) create(ctx context.Context, via door, name string, s shape, size uint64) error {
	op := operation{Verb: create, Volume: name, Value: w.newValue(), Size: size}
	request := api.VolumeCreateRequest{Name: name, Size: op.Size, Metadata: map[string]string{tagKey: op.Value}}
	switch s {
	case arbitrated:
		request.Replica, request.Arbiter = 2, 1
	case dispersed:
		request.Disperse, request.DisperseRedundancy = 3, 1
	case paired:
		request.Replica, request.Options = 2, map[string]string{"cluster/replicate.quorum-type": "auto"}
		request.AllowAdvancedOptions = true
	default:
		request.Replica = 3
	}
	return w.record(ctx, via, op, func(ctx context.Context) (api.Volume, error) { return via.api.CreateVolume(ctx, request) })
}

// send makes one request. The history has its error too.
func (w *worker) send(ctx context.Context, via door, v verb, name string) error {
	op := operation{Verb: v, Volume: name}
	var call func(context.Context) (api.Volume, error)
	switch v {
	case create:
		return w.create(ctx, via, name, shape(w.random.IntN(int(shapes))), smallSize)
	case start:
		call = func(ctx context.Context) (api.Volume, error) { return via.api.StartVolume(ctx, name, false) }
	case stop:
		call = func(ctx context.Context) (api.Volume, error) { return via.api.StopVolume(ctx, name) }
	case remove:
		call = func(ctx context.Context) (api.Volume, error) { return api.Volume{}, via.api.DeleteVolume(ctx, name) }
	case set:
		op.Value = w.newValue()
		request := api.OptionSetRequest{Options: map[string]string{optionKey: op.Value}, OptionLevels: api.OptionLevels{AllowAdvanced: true}}
		call = func(ctx context.Context) (api.Volume, error) { return via.api.SetVolumeOptions(ctx, name, request) }
	case grow, widen:
		// The odd bytes tell one increase from another.
		request := api.VolumeExpandRequest{Size: pool.MiB + w.random.Uint64N(pool.MiB)}
		if v == widen {
			request.Size, request.Distribute = request.Size+smallSize, 2
		}
		op.Size = request.Size
		call = func(ctx context.Context) (api.Volume, error) { return via.api.ExpandVolume(ctx, name, request) }
	case replace:
		bricks := pool.Bricks(w.known[name])
		if len(bricks) == 0 {
			return w.send(ctx, via, read, name)
		}
		brick := pick(w.random, bricks)
		op.Brick = brick.ID
		request := api.ReplaceBrickRequest{SrcPeerID: brick.PeerID.String(), SrcBrickPath: brick.Path}
		call = func(ctx context.Context) (api.Volume, error) { return via.api.ReplaceBrick(ctx, name, request) }
	case read:
		call = func(ctx context.Context) (api.Volume, error) { return via.api.Volume(ctx, name) }
	}
	return w.record(ctx, via, op, call)
}

func (w *worker) record(ctx context.Context, via door, op operation, call func(context.Context) (api.Volume, error)) error {
	var volume api.Volume
	op, err := w.timed(ctx, via, op, func(ctx context.Context) (err error) {
		volume, err = call(ctx)
		return err
	})
	w.add(op, volume)
	return err
}

// list reads every name at once.
func (w *worker) list(ctx context.Context, via door) error {
	var volumes []api.Volume
	listing, err := w.timed(ctx, via, operation{Verb: read}, func(ctx context.Context) (err error) {
		volumes, err = via.api.Volumes(ctx, client.Filter{})
		return err
	})
	for _, name := range slices.Concat(w.kept, racedNames()) {
		op, volume := listing, api.Volume{}
		op.Volume = name
		if i := slices.IndexFunc(volumes, func(v api.Volume) bool { return v.Name == name }); i >= 0 {
			volume = volumes[i]
		} else if op.Outcome == done {
			op.Outcome = absent
		}
		w.add(op, volume)
	}
	return err
}

// timed completes op with the times and the outcome of call. A stale read is
// an error.
func (w *worker) timed(ctx context.Context, via door, op operation, call func(context.Context) error) (operation, error) {
	wasStale := false
	op.Worker, op.Via, op.Call = w.id, via.name, w.history.now()
	err := call(client.OnStale(ctx, func() { wasStale = true }))
	op.Return, op.Outcome = w.history.now(), outcomeOf(op.Verb, err)
	if wasStale && op.Verb == read {
		op.Outcome, err = stale, fmt.Errorf("the answer of %s is stale", via.name)
	}
	if err != nil {
		op.Error = err.Error()
	}
	return op, err
}

func (w *worker) add(op operation, volume api.Volume) {
	switch op.Outcome {
	case done, absent:
		if w.known[op.Volume] = volume; volume.Name != "" {
			op.Saw = viewOf(volume)
		}
	case present, notStarted:
		w.suppose(op.Volume, api.VolumeStopped)
	case started:
		w.suppose(op.Volume, api.VolumeStarted)
	}
	w.history.add(op)
}

func (w *worker) suppose(name string, state api.VolumeState) {
	volume := w.known[name]
	volume.State = state
	w.known[name] = volume
}
