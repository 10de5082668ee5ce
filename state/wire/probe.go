package wire

import "github.com/google/uuid"

// Probe is the part of a Query that serves a rebuild. It goes with a VolumeID,
// and is about the joined bricks of one subvolume.
type Probe struct {
	Subvol string `json:"subvol"`
	// Clients asks who is connected to the bricks.
	Clients bool `json:"clients,omitempty"`
	// Processes asks for Findings.Processes.
	Processes bool `json:"processes,omitempty"`
	// Mark has the bricks blame the waiting slots, if it is the rebuild's ID.
	Mark uuid.UUID `json:"mark,omitzero"`
	// Flush has the filling bricks put all that they hold on disk.
	Flush bool `json:"flush,omitempty"`
	// Recheck has the subvolume's Recheckers blame the filling slots for every
	// file, once for each value.
	Recheck uuid.UUID `json:"recheck,omitzero"`
	// Relist has the whole replicas that run put every file that blames a filling
	// slot into their backlogs, once for each value.
	Relist uuid.UUID `json:"relist,omitzero"`
	// Versions asks for the versions of the fragments of Files or, if there are
	// none, of every file in the heal backlog.
	Versions bool        `json:"versions,omitempty"`
	Files    []uuid.UUID `json:"files,omitempty"`
}

// Findings is one brick's answer to a Probe.
type Findings struct {
	// Done is set if the brick's storage is in place and all that was asked
	// for was found out. Otherwise Error says why not.
	Done  bool   `json:"done,omitempty"`
	Error string `json:"error,omitempty"`
	// Outdated lists the clients that do not hold the rebuild's volfile.
	Outdated []Client `json:"outdated,omitempty"`
	// Processes names each client process that has reached the brick.
	Processes []string `json:"processes,omitempty"`
	// Marked is set if the marks were there already, from an earlier Probe.
	Marked bool `json:"marked,omitempty"`
	// Rechecked is set once the marks of the Probe's Recheck are on disk.
	Rechecked bool `json:"rechecked,omitempty"`
	// Relisted is set once the brick has done what the Probe's Relist asks.
	Relisted bool `json:"relisted,omitempty"`
	// Versions is empty for a file that the brick does not have.
	Versions map[uuid.UUID]string `json:"versions,omitempty"`
}

// ShortFragment stands in Findings.Versions for a fragment that has lost bytes.
// It agrees with no other.
const ShortFragment = "short"

// Client is a process that is connected to a brick.
type Client struct {
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Healer is set for a self-heal daemon.
	Healer bool `json:"healer,omitempty"`
	// Program is the name of a libgfapi program. It is empty for any other
	// client, and if the brick cannot tell.
	Program string `json:"program,omitempty"`
}
