package wire

import "github.com/google/uuid"

// Locks is what a brick knows of applications' fcntl and flock locks. It is never stored.
type Locks struct {
	Held []Lock `json:"held,omitempty"`
	// Error is why Held may lack some.
	Error string `json:"error,omitempty"`
}

// Lock is a lock on a file or on part of it.
type Lock struct {
	// ID is the same on every brick that has the lock.
	ID LockID `json:"id"`
	// Path is nil if the file has no name that the brick can find.
	Path []byte `json:"path,omitempty"`
	// Host and PID are those of the application.
	Host string `json:"host"`
	PID  int    `json:"pid"`
}

// LockID tells one lock from all others.
type LockID struct {
	File uuid.UUID `json:"file"`
	// Owner stands for the client, and for the holder within it.
	Owner  string `json:"owner"`
	Start  uint64 `json:"start"`
	Length uint64 `json:"length"`
}
