package membership

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/bricklayer-storage/bricklayer/internal/wake"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

const errExternal = refusal("this pool uses an external etcd; manage its members and backups with etcd's own tools")

// External names an etcd that the operator runs.
type External struct {
	Endpoints []string
	// TLS is nil for plain connections, or to trust the system's roots.
	TLS *tls.Config
}

func (e *External) client() (*clientv3.Client, error) {
	cfg := clientConfig(e.Endpoints)
	cfg.TLS = e.TLS
	return clientv3.New(cfg)
}

// externalCluster returns the id of the external etcd, or 0 if there is none.
func (n *Node) externalCluster(ctx context.Context) (uint64, error) {
	if n.outside == nil {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	list, err := n.client.MemberList(ctx)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", store.ErrNoQuorum, err)
	}
	return list.Header.ClusterId, nil
}

// outside watches an external etcd. It reports on the members, keeps the
// client away from endpoints that do not answer, and changes nothing.
type outside struct {
	node *Node

	mu      sync.Mutex
	members []*pb.Member
	pulses  map[uint64]quorum.Pulse
	leader  uint64
}

func (o *outside) run(ctx context.Context) error {
	n := o.node
	// The observer keeps all the endpoints, whichever the store is using.
	observer, err := n.cfg.External.client()
	if err != nil {
		return err
	}
	defer func() { _ = observer.Close() }()
	for reported := false; ; {
		// The wording of a cause differs between attempts, so an outage is
		// logged once.
		err := o.observe(ctx, observer)
		if err != nil && !reported && ctx.Err() == nil {
			n.log.WithError(cmp.Or(whyUnreachable(ctx, observer), err)).Warn("cannot reach the external etcd yet")
		}
		reported = err != nil
		if !wake.After(ctx, min(time.Second, n.cfg.Timing.Lease/4)) {
			return nil
		}
	}
}

// whyUnreachable makes a call that does not wait for a connection. All others
// do, and then report a timeout in place of a refused port or certificate.
func whyUnreachable(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{}, grpc.WaitForReady(false))
	return err
}

func (o *outside) observe(ctx context.Context, observer *clientv3.Client) error {
	n := o.node
	endpoints := n.cfg.External.Endpoints
	statuses := askAll(ctx, observer, endpoints)
	var working []string
	for _, endpoint := range endpoints {
		if s := statuses[endpoint]; s != nil && s.Leader != 0 && !s.IsLearner {
			working = append(working, endpoint)
		}
	}
	if len(working) > 0 && fmt.Sprint(working) != fmt.Sprint(n.client.Endpoints()) {
		n.client.SetEndpoints(working...)
	}

	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	list, err := n.client.MemberList(limited, clientv3.WithSerializable())
	if err != nil {
		return err
	}
	// The endpoints need not name every member.
	heard := map[uint64]*clientv3.StatusResponse{}
	note := func(statuses map[string]*clientv3.StatusResponse) {
		for _, s := range statuses {
			heard[s.Header.MemberId] = s
		}
	}
	note(statuses)
	var unnamed []string
	for _, m := range list.Members {
		if heard[m.ID] == nil {
			unnamed = append(unnamed, m.ClientURLs...)
		}
	}
	note(askAll(ctx, observer, unnamed))

	o.mu.Lock()
	defer o.mu.Unlock()
	pulses := map[uint64]quorum.Pulse{}
	for _, m := range list.Members {
		pulse, known := o.pulses[m.ID]
		if s := heard[m.ID]; s != nil || !known {
			pulse = quorum.Pulse{Heard: time.Now(), Silent: s == nil}
		}
		if s := heard[m.ID]; s != nil && s.Leader == m.ID {
			o.leader = m.ID
		}
		pulses[m.ID] = pulse
	}
	o.members, o.pulses = list.Members, pulses
	return nil
}

// askAll returns the status of each endpoint that gives one in time.
func askAll(ctx context.Context, client *clientv3.Client, endpoints []string) map[string]*clientv3.StatusResponse {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	var (
		mu       sync.Mutex
		wg       sync.WaitGroup
		statuses = map[string]*clientv3.StatusResponse{}
	)
	for _, endpoint := range endpoints {
		wg.Go(func() {
			if status, err := client.Status(ctx, endpoint); err == nil {
				mu.Lock()
				defer mu.Unlock()
				statuses[endpoint] = status
			}
		})
	}
	wg.Wait()
	return statuses
}

func (o *outside) council(answers bool) quorum.Council {
	o.mu.Lock()
	defer o.mu.Unlock()
	c := quorum.Council{Answers: answers}
	for _, m := range o.members {
		verdict := o.node.cfg.Timing.Judge(o.pulses[m.ID], time.Now())
		// Nobody here could replace it, so it is never overdue.
		verdict.Overdue = false
		c.Seats = append(c.Seats, quorum.Seat{
			ID: m.Name, Verdict: verdict, Healthy: verdict.Status == quorum.Ready,
			Learner: m.IsLearner, Leader: answers && m.ID == o.leader,
		})
	}
	c.Desired = len(c.Voters().Members)
	return c
}
