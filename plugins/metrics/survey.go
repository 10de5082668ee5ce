package metrics

import (
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/brick/lvm"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/internal/version"
	"github.com/bricklayer-storage/bricklayer/membership"
	"github.com/bricklayer-storage/bricklayer/quorum"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

const prefix = "bricklayer_"

// survey is all that one scrape found out. Turning it into metrics does no I/O.
// A figure that is unknown is left out, never shown as 0.
type survey struct {
	membership.Status
	self    uuid.UUID
	backup  time.Time
	online  map[uuid.UUID]bool
	answers transaction.Answers
	fills   map[uuid.UUID]lvm.Fill
	health  func(*store.Snapshot, state.Volume, transaction.Answers) api.Health
}

// Describe says nothing, which makes a survey an unchecked collector.
func (survey) Describe(chan<- *prometheus.Desc) {}

// Collect sends the metrics.
func (s survey) Collect(out chan<- prometheus.Metric) {
	sheet := sheet{out: out, descs: map[string]*prometheus.Desc{}}
	s.store(sheet.row())
	s.peers(sheet)
	s.devices(sheet)
	for _, v := range s.Snapshot.Volumes() {
		if !v.Pending {
			s.volume(sheet.row("volume", v.Name), v)
			s.bricks(sheet, v)
		}
	}
}

func (s survey) store(r row) {
	r.row("version", version.String()).gauge("build_info", "The daemon's version; always 1.", 1)
	r.gauge("store_quorum", "1 if this peer reaches a quorum of the store. At 0, its other metrics rest on the last known records.",
		one(!s.Stale))
	r.gauge("store_voters", "Voting members of the store.", float64(len(s.Cluster.Voters().Members)))
	r.gauge("store_voters_desired", "Voters that the pool works toward.", float64(s.Cluster.Desired))
	r.gauge("store_voters_healthy", "Voters that work.", float64(s.Cluster.Voters().Up()))
	r.gauge("store_fault_tolerance", "Further voters that the store can lose.", float64(s.Cluster.Tolerance()))
	r.gauge("store_leader", "1 if this peer leads the store.", one(slices.ContainsFunc(s.Cluster.Seats, func(seat quorum.Seat) bool {
		return seat.Leader && seat.ID == s.self.String()
	})))
	for _, c := range s.Conditions {
		r.row("condition", c.Type).gauge("store_condition", "1 if a condition of the cluster's status is True.",
			one(string(c.Status) == string(api.ConditionTrue)))
	}
	if !s.backup.IsZero() {
		r.gauge("backup_last_timestamp_seconds", "When the newest backup on any peer that answers was made.", float64(s.backup.Unix()))
	}
}

func (s survey) peers(sheet sheet) {
	for _, peer := range s.Snapshot.Peers() {
		// Two hosts can have one name.
		r := sheet.row("peer", peer.Name, "peer_id", peer.ID.String())
		seat, seated := s.Snapshot.Seat(peer.ID)
		answer, asked := s.answers[peer.ID]
		r.gauge("peer_online", "1 if the peer answers probes and can take work.", one(s.online[peer.ID]))
		r.gauge("peer_reporting", "1 if the peer described its bricks in time for this scrape.", one(asked && answer.Err == nil))
		r.gauge("peer_voter", "1 if the peer votes in the store.", one(seated && !seat.Learner))
		r.gauge("peer_maintenance", "1 if the peer is in maintenance.", one(peer.Maintenance))
	}
}

func (s survey) ownName() string {
	self, _ := s.Snapshot.Peer(s.self)
	return self.Name
}

func (s survey) devices(sheet sheet) {
	for _, dev := range s.Snapshot.DevicesOf(s.self) {
		if dev.Preparing {
			continue
		}
		r := sheet.row("peer", s.ownName(), "device", dev.Path)
		r.gauge("device_size_bytes", "What bricks may claim of the device in all.", float64(dev.Total))
		r.gauge("device_claimed_bytes", "The sum of the claims of the device's bricks.", float64(dev.Claimed))
		r.gauge("device_free_bytes", "What new bricks may claim.", float64(dev.Free()))
		r.gauge("device_pending_release_bytes", "Claims of dropped bricks whose storage is still there.", float64(dev.PendingRelease))
		r.gauge("device_unexplained_bytes", "Brick storage that no record explains.", float64(dev.Unexplained))
		r.gauge("device_bricks", "Bricks that have a claim on the device.", float64(dev.Bricks))
		if own, asked := s.answers[s.self]; asked && own.Err == nil {
			r.gauge("device_failing", "1 while making or removing a brick on the device fails.", one(own.DeviceErrors[dev.ID] != ""))
		}
	}
}

func (s survey) volume(r row, v state.Volume) {
	statuses := []api.HealthStatus{api.HealthHealthy, api.HealthHealing, api.HealthDegraded, api.HealthUnavailable}
	var deferred, backlog, split int
	for _, sv := range v.Subvols {
		longest := 0
		for _, slot := range sv.Slots {
			b, _ := s.Snapshot.Brick(slot.BrickRef)
			report, _ := s.answers.Brick(slot.BrickRef)
			if !b.Provisioned && !report.Provisioned {
				deferred++
			}
			longest = max(longest, report.HealBacklog)
		}
		backlog += longest
		split += health.SplitBrains(sv, s.answers)
	}
	r.gauge("volume_health", "0 is Healthy, 1 Healing, 2 Degraded and 3 Unavailable.",
		float64(slices.Index(statuses, s.health(s.Snapshot, v, s.answers).Status)))
	r.gauge("volume_started", "1 if the volume is started.", one(v.State == state.Started))
	r.gauge("volume_deferred_bricks", "Bricks that are claimed and not yet made.", float64(deferred))
	r.gauge("volume_heal_backlog_entries", "Entries known to need healing; a lower limit.", float64(backlog))
	r.gauge("volume_split_brain_files", "Files known to be in split-brain; a lower limit.", float64(split))
}

// bricks describes this peer's bricks of a volume. They are named by slot, so a
// replacement takes over the name.
func (s survey) bricks(sheet sheet, v state.Volume) {
	for _, slot := range v.Slots() {
		report, err := s.answers.Brick(slot.BrickRef)
		if slot.PeerID != s.self || err != nil {
			continue
		}
		r := sheet.row("peer", s.ownName(), "volume", v.Name, "brick", slot.Name)
		if v.State == state.Started && slot.MayServe() {
			r.gauge("brick_up", "1 if a brick that should run does.", one(report.Online))
		}
		r.gauge("brick_failing", "1 if the brick's status shows an error, such as lost storage or a disk that hangs.", one(report.Error != ""))
		r.add(prometheus.CounterValue, "brick_restarts_total", "Starts that followed a crash or a failed start.", float64(report.Restarts))
		if u := report.Usage; u.Capacity > 0 {
			r.gauge("brick_size_bytes", "The size of the brick's file system.", float64(u.Capacity))
			r.gauge("brick_used_bytes", "Bytes in use in it.", float64(u.Used))
			r.gauge("brick_inodes", "Inodes that it can hold.", float64(u.Inodes))
			r.gauge("brick_inodes_used", "Inodes in use in it.", float64(u.InodesUsed))
		}
		if fill, ok := s.fills[slot.ID]; ok {
			r.gauge("brick_thin_pool_data_ratio", "The share of the thin pool's data blocks in use.", fill.Data)
			r.gauge("brick_thin_pool_metadata_ratio", "The share of the thin pool's metadata blocks in use.", fill.Metadata)
		}
	}
}

func one(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// sheet takes the metrics of one scrape, and describes each name only once.
type sheet struct {
	out   chan<- prometheus.Metric
	descs map[string]*prometheus.Desc
}

// row is the metrics that share their labels.
type row struct {
	sheet
	labels, values []string
}

// row takes each label's name and then its value.
func (s sheet) row(pairs ...string) row {
	r := row{sheet: s}
	for pair := range slices.Chunk(pairs, 2) {
		r.labels, r.values = append(r.labels, pair[0]), append(r.values, strings.ToValidUTF8(pair[1], "?"))
	}
	return r
}

func (r row) gauge(name, help string, value float64) { r.add(prometheus.GaugeValue, name, help, value) }

func (r row) add(kind prometheus.ValueType, name, help string, value float64) {
	if r.descs[name] == nil {
		r.descs[name] = prometheus.NewDesc(prefix+name, help, r.labels, nil)
	}
	r.out <- prometheus.MustNewConstMetric(r.descs[name], kind, value, r.values...)
}
