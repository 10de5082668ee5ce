// Package cluster serves the routes of the pool's store: its status, its
// voters, rollouts and backups.
package cluster

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/internal/rest"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
)

// Plugin serves the routes of the store.
type Plugin struct {
	node *membership.Node
}

// New returns a Plugin.
func New(node *membership.Node) *Plugin { return &Plugin{node: node} }

// Routes lists the plugin's routes.
func (p *Plugin) Routes() []rest.Route {
	return []rest.Route{
		{
			Name: "ClusterStatus", Description: "Show the store's members and conditions",
			Method: http.MethodGet, Path: "/v1/cluster/status", Handler: p.status, Access: rest.Viewer,
		},
		{Name: "SetVoters", Description: "Set the number of voters", Method: http.MethodPut, Path: "/v1/cluster/voters", Handler: p.setVoters},
		{
			Name: "StartRollout", Description: "Restart the daemons one at a time",
			Method: http.MethodPost, Path: "/v1/cluster/rollout", Handler: p.startRollout,
		},
		{
			Name: "GetRollout", Description: "Show how far the rollout has come",
			Method: http.MethodGet, Path: "/v1/cluster/rollout", Handler: p.rollout, Access: rest.Viewer,
		},
		{
			Name: "MakeBackup", Description: "Back up the store on this peer",
			Method: http.MethodPost, Path: "/v1/cluster/backups", Handler: p.makeBackup,
		},
		{
			Name: "ListBackups", Description: "List this peer's backups",
			Method: http.MethodGet, Path: "/v1/cluster/backups", Handler: p.listBackups, Access: rest.Viewer,
		},
		{
			Name: "GetBackup", Description: "Download a backup",
			Method: http.MethodGet, Path: "/v1/cluster/backups/{name}", Handler: p.downloadBackup,
		},
	}
}

func (p *Plugin) status(w http.ResponseWriter, r *http.Request) error {
	status := p.node.Status(r.Context())
	rest.MarkStale(w, status.Stale)
	shown := show(status, p.node.Online)
	for i, peer := range shown.Peers {
		found := p.node.GlusterFS(peer.PeerID)
		shown.Peers[i].GlusterFS, shown.Peers[i].GlusterFSCaution = found.Release, found.Caution
	}
	return rest.Reply(w, http.StatusOK, shown)
}

func show(status membership.Status, online func(uuid.UUID) bool) api.ClusterStatus {
	snap, cluster := status.Snapshot, status.Cluster
	shown := api.ClusterStatus{
		Voters:         len(cluster.Voters().Members),
		DesiredVoters:  cluster.Desired,
		FaultTolerance: cluster.Tolerance(),
		Stale:          status.Stale,
		Generation:     snap.Pool().Generation,
		Format:         snap.Format(),
		Conditions:     []api.Condition{},
		Members:        []api.Member{},
		Peers:          []api.ClusterPeer{},
	}
	if shown.Format < state.Format {
		shown.FormatHeld = snap.Holdouts(state.Format).Advice()
	}
	for _, c := range status.Conditions {
		shown.Conditions = append(shown.Conditions, api.Condition{
			Type: api.ConditionType(c.Type), Status: api.ConditionStatus(c.Status), Reason: c.Reason, Message: c.Message,
		})
	}
	for _, seat := range cluster.Seats {
		shown.Members = append(shown.Members, showMember(snap, seat))
	}
	for _, peer := range snap.Peers() {
		shown.Peers = append(shown.Peers, api.ClusterPeer{
			PeerID: peer.ID, Name: peer.Name, Version: peer.Version, Online: online(peer.ID), MaxFormat: snap.FormatOf(peer.ID),
		})
	}
	slices.SortStableFunc(shown.Members, func(a, b api.Member) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortStableFunc(shown.Peers, func(a, b api.ClusterPeer) int { return cmp.Compare(a.Name, b.Name) })
	return shown
}

func showMember(snap *store.Snapshot, seat quorum.Seat) api.Member {
	member := api.Member{Name: seat.ID, Role: api.RoleMember, Status: api.MemberStatus(seat.Status), Reason: string(seat.Reason)}
	// The members of an external etcd are no peers.
	if id, err := uuid.Parse(seat.ID); err == nil {
		peer, _ := snap.Peer(id)
		member.PeerID, member.Name, member.Version = id, peer.Name, peer.Version
	}
	if seat.Leader {
		member.Role = api.RoleLeader
	} else if seat.Learner {
		member.Role = api.RoleLearner
	}
	return member
}

func (p *Plugin) setVoters(w http.ResponseWriter, r *http.Request) error {
	var request api.VotersRequest
	if err := rest.Decode(r, &request); err != nil {
		return err
	}
	if !quorum.ValidVoters(request.Count) {
		return rest.Invalid(`field "count" must be 1, 3 or 5, not %d`, request.Count)
	}
	if err := p.node.VoterChanger().SetCount(r.Context(), request.Count); err != nil {
		return err
	}
	return p.status(w, r)
}

func (p *Plugin) startRollout(w http.ResponseWriter, r *http.Request) error {
	var request api.RolloutRequest
	if err := rest.Decode(r, &request); err != nil {
		return err
	}
	if request.AllowDowntime && !request.Bricks {
		return rest.Invalid(`field "allow-downtime" applies only with "bricks"`)
	}
	snap, err := p.node.Rollouts().Start(r.Context(), state.RolloutScope(request))
	if err != nil {
		return err
	}
	return p.showRollout(w, r, snap, false)
}

func (p *Plugin) rollout(w http.ResponseWriter, r *http.Request) error {
	snap, stale := p.node.Store().Read(r.Context())
	rest.MarkStale(w, stale)
	return p.showRollout(w, r, snap, stale)
}

func (p *Plugin) showRollout(w http.ResponseWriter, r *http.Request, snap *store.Snapshot, stale bool) error {
	progress, message := p.node.Rollouts().Status(r.Context(), snap, stale)
	return rest.Reply(w, http.StatusOK, api.Rollout{State: api.RolloutState(progress), Message: message})
}
