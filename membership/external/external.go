// Package external watches an etcd that the operator runs. It reports on the members,
// keeps the client away from endpoints that do not answer, and changes nothing.
package external

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/bricklayer-storage/bricklayer/controller"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/store"
)

// ErrNotManaged refuses what only the embedded etcd can be asked for.
var ErrNotManaged = errors.New("this pool uses an external etcd; manage its members and backups with etcd's own tools")

// Config is what an Etcd needs.
type Config struct {
	// Client has all the endpoints that the operator gave.
	Client  clientv3.Config
	Timing  quorum.Timing
	Metrics *controller.Metrics
	Log     logrus.FieldLogger
}

// Etcd is what this peer sees of an external etcd.
type Etcd struct {
	cfg    Config
	client *clientv3.Client

	mu       sync.Mutex
	members  []*pb.Member
	liveness map[uint64]quorum.Liveness
	leader   uint64
}

// New returns an Etcd that has yet to Run.
func New(cfg Config) (*Etcd, error) {
	client, err := clientv3.New(cfg.Client)
	if err != nil {
		return nil, err
	}
	return &Etcd{cfg: cfg, client: client}, nil
}

// Client is for the store. The caller closes it.
func (e *Etcd) Client() *clientv3.Client { return e.client }

// ClusterID asks the etcd for its id.
func (e *Etcd) ClusterID(ctx context.Context) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	list, err := e.client.MemberList(ctx)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", store.ErrNoQuorum, err)
	}
	return list.Header.ClusterId, nil
}

// Run watches the members until ctx ends. It needs no quorum.
func (e *Etcd) Run(ctx context.Context) error {
	// The observer keeps all the endpoints, whichever the store is using.
	observer, err := clientv3.New(e.cfg.Client)
	if err != nil {
		return err
	}
	defer func() { _ = observer.Close() }()
	failing := false
	c := controller.New(controller.Config[controller.Only]{
		Name: "external-etcd", Metrics: e.cfg.Metrics,
		Reconcile: func(ctx context.Context, _ controller.Only) (controller.Result, error) {
			// The wording of a cause differs between attempts, so an outage is
			// logged once, and not each cause.
			err := e.observe(ctx, observer)
			if err != nil && !failing && ctx.Err() == nil {
				e.cfg.Log.WithError(cmp.Or(whyUnreachable(ctx, observer), err)).Warn("cannot reach the external etcd yet")
			}
			failing = err != nil
			return controller.Result{After: min(time.Second, e.cfg.Timing.Lease/4)}, err
		},
	})
	c.Wake(controller.Only{}, controller.Background)
	c.Run(ctx)
	return nil
}

// whyUnreachable makes a call that does not wait for a connection. All others
// do, and then report a timeout in place of a refused port or certificate.
func whyUnreachable(ctx context.Context, client *clientv3.Client) error {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := pb.NewMaintenanceClient(client.ActiveConnection()).Status(ctx, &pb.StatusRequest{}, grpc.WaitForReady(false))
	return err
}

func (e *Etcd) observe(ctx context.Context, observer *clientv3.Client) error {
	endpoints := e.cfg.Client.Endpoints
	statuses := askAll(ctx, observer, endpoints)
	var working []string
	for _, endpoint := range endpoints {
		if s := statuses[endpoint]; s != nil && s.Leader != 0 && !s.IsLearner {
			working = append(working, endpoint)
		}
	}
	if len(working) > 0 && fmt.Sprint(working) != fmt.Sprint(e.client.Endpoints()) {
		e.client.SetEndpoints(working...)
	}

	limited, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	list, err := e.client.MemberList(limited, clientv3.WithSerializable())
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

	e.mu.Lock()
	defer e.mu.Unlock()
	liveness := map[uint64]quorum.Liveness{}
	for _, m := range list.Members {
		live, known := e.liveness[m.ID]
		if s := heard[m.ID]; s != nil || !known {
			live = quorum.Liveness{Heard: time.Now(), Silent: s == nil}
		}
		if s := heard[m.ID]; s != nil && s.Leader == m.ID {
			e.leader = m.ID
		}
		liveness[m.ID] = live
	}
	e.members, e.liveness = list.Members, liveness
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

// Cluster describes the members, each by its name. answers says whether the store does.
func (e *Etcd) Cluster(answers bool) quorum.Cluster {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := quorum.Cluster{Answers: answers}
	for _, m := range e.members {
		verdict := e.cfg.Timing.Judge(e.liveness[m.ID], time.Now())
		// Nobody here could replace it, so it is never overdue.
		verdict.Overdue = false
		c.Seats = append(c.Seats, quorum.Seat{
			ID: m.Name, Verdict: verdict, Healthy: verdict.Status == quorum.Ready,
			Learner: m.IsLearner, Leader: answers && m.ID == e.leader,
		})
	}
	c.Desired = len(c.Voters().Members)
	return c
}
