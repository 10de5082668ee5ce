package process

import (
	"context"
	"slices"
	"time"

	"github.com/bricklayer-storage/bricklayer/glusterfs/rpc"
)

const (
	// hangUpTimeout is how long a brick's connections get to go, once the
	// process was told. GlusterFS lists some for ever after they have closed.
	hangUpTimeout = time.Second
	// disconnectTimeout leaves time for a process to reconnect to a new daemon.
	disconnectTimeout = 5 * time.Second
	// arrivalTimeout is how long a client gets to connect to a brick, once it
	// was told the port. It needs milliseconds.
	arrivalTimeout = 2 * time.Second
)

// clients lists the connections to the brick. It must be called with the control lock held.
func (a *attachment) clients(ctx context.Context) ([]rpc.Connection, error) {
	all, err := a.process.control().Connections(ctx, a.process.id.String())
	return slices.DeleteFunc(all, func(c rpc.Connection) bool { return !a.Shape.Reaches(c.Translator) }), err
}

// disconnectClients has the process hang up on the brick's clients, and waits until they
// are gone. A detach would hang up too, but then waits for GlusterFS to free
// each connection, which it now and then never does if a request was under way.
// One that has closed before is not waited for.
//
// The process hangs up by rejecting everybody, and a mount that is rejected as
// it connects unmounts itself. So the brick must be out of the port map, and
// those who have just been told its port are first left time to arrive.
//
// It only makes the detach likelier to finish, so it gives up quietly.
func (a *attachment) disconnectClients(ctx context.Context) {
	p := a.process
	var arrived time.Time
	p.locked(func() { arrived = a.portGiven.Add(arrivalTimeout) })
	ctx, cancel := context.WithTimeout(ctx, max(0, time.Until(arrived))+disconnectTimeout)
	defer cancel()
	for pause := minPoll; ; pause = min(2*pause, maxPoll) {
		var clients []rpc.Connection
		if err := p.withControlLock(ctx, func(ctx context.Context) (err error) {
			clients, err = a.clients(ctx)
			return err
		}); err != nil || len(clients) == 0 {
			return
		}
		var told time.Time
		if p.locked(func() { told = a.disconnectSent }); !told.IsZero() && time.Since(told) > hangUpTimeout {
			return
		}
		if pause == minPoll {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Until(arrived)):
			}
			p.locked(func() { a.disconnecting = true })
			defer p.locked(func() { a.disconnecting = false })
			p.mux.announce(p.id)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
