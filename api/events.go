package api

import (
	"time"

	"github.com/google/uuid"
)

// Event is one thing that happened in the pool. GET /v1/events lists the recent
// ones, oldest first, and a webhook gets each as the body of a POST.
type Event struct {
	// ID is the same wherever and however often the event is shown.
	ID   uuid.UUID `json:"id"`
	Name string    `json:"name"`
	// Data always has DataMessage. Its other keys depend on Name.
	Data map[string]string `json:"data,omitempty"`
	// Origin is the peer that announced the event.
	Origin    uuid.UUID `json:"origin"`
	Timestamp time.Time `json:"timestamp"`
}

// The names of events. Callers must accept names that they do not know.
const (
	EventVolumeCreated  = "volume.created"
	EventVolumeStarted  = "volume.started"
	EventVolumeStopped  = "volume.stopped"
	EventVolumeExpanded = "volume.expanded"
	EventVolumeDeleted  = "volume.deleted"

	EventBrickDeferred    = "brick.deferred"
	EventBrickProvisioned = "brick.provisioned"
	EventBrickReplaced    = "brick.replaced"
	EventBrickCrashed     = "brick.crashed"
	// EventDaemonStarted and EventDaemonStopped are about a brick's process.
	EventDaemonStarted = "daemon.started"
	EventDaemonStopped = "daemon.stopped"

	EventRepairStarted  = "repair.started"
	EventRepairBlocked  = "repair.blocked"
	EventRepairFinished = "repair.finished"

	EventPeerAdded        = "peer.added"
	EventPeerRemoved      = "peer.removed"
	EventPeerOffline      = "peer.offline"
	EventPeerOnline       = "peer.online"
	EventPeerConnected    = "peer.connected.store"
	EventPeerDisconnected = "peer.disconnected.store"
	EventVoterAdded       = "voter.added"
	EventVoterRemoved     = "voter.removed"
	EventQuorumLost       = "quorum.lost"
	EventQuorumRegained   = "quorum.regained"

	// EventWebhookTest goes to the webhook under test, and is never listed.
	EventWebhookTest = "test"
)

// The keys of an event's data.
const (
	// DataMessage says what happened, for people to read.
	DataMessage    = "message"
	DataVolumeName = "volume.name"
	DataVolumeID   = "volume.id"
	DataSubvolName = "subvol.name"
	DataBrickID    = "brick.id"
	DataPeerName   = "peer.name"
	DataPeerID     = "peer.id"
)

// Webhook is the body of POST /v1/events/webhook and /v1/events/webhook/test.
type Webhook struct {
	URL string `json:"url"`
	// Token is sent as a bearer token.
	Token string `json:"token"`
	// Secret signs a short-lived JWT, which is sent in place of Token.
	Secret string `json:"secret"`
}

// WebhookDeleteRequest is the body of DELETE /v1/events/webhook.
type WebhookDeleteRequest struct {
	URL string `json:"url"`
}
