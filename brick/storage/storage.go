// Package storage holds what the provisioners share: their contract, their
// classes of error, and the handling of a brick's file system.
package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/bricklayer-storage/bricklayer/state"
)

// Provisioner cuts the storage of bricks from devices.
//
// Every method may be repeated, also after a crash at any instant. Calls for
// different bricks may run at once; the caller keeps those for one brick in
// sequence. A device is known by the id written on it, and no method but
// Prepare writes to one that does not carry dev.ID.
type Provisioner interface {
	// Check reports a missing program or kernel feature in one line.
	Check() error
	// Prepare writes dev.ID on the device, and returns dev with Total, Measured,
	// ExtentSize and VgName filled in. others are the peer's other devices
	// and, for a directory, those of the other peers too.
	Prepare(ctx context.Context, dev state.Device, others []state.Device) (state.Device, error)
	// Measure returns a prepared dev with the Total and Measured that its Limit
	// and its disk now give. It makes the room of a disk that has grown usable.
	Measure(ctx context.Context, dev state.Device, others []state.Device) (state.Device, error)
	// Identify returns the id that Prepare once wrote on the device at path. It
	// fails with ErrRefused if there is none.
	Identify(ctx context.Context, path string) (uuid.UUID, error)
	// Release takes the label off a device that holds no brick storage. A
	// device that does not carry the label is left alone, without an error.
	Release(ctx context.Context, dev state.Device) error
	// Provision durably makes the brick's storage and file system. It never
	// formats storage that an earlier call finished.
	Provision(ctx context.Context, dev state.Device, b state.Brick) error
	// Mount has the brick's own storage mounted at the parent of b.Path when
	// it returns nil. It makes neither storage nor b.Path. The mount outlives
	// the process.
	Mount(ctx context.Context, dev state.Device, b state.Brick) error
	// Grow brings mounted storage up to b.Size, online. It never shrinks.
	Grow(ctx context.Context, dev state.Device, b state.Brick) error
	// Remove unmounts and destroys the brick's storage and its mount point.
	// It returns nil only once the device has the space back.
	Remove(ctx context.Context, dev state.Device, b state.Brick) error
	// List returns all brick storage on the device, finished or not.
	List(ctx context.Context, dev state.Device) ([]Item, error)
}

// Item is one brick's storage as found on a device.
type Item struct {
	BrickID uuid.UUID
	// Size is what the storage takes from the device, as a claim.
	Size uint64
	// Ready is set if Provision finished.
	Ready bool
}

// The classes of error, for errors.Is.
var (
	// ErrMissing says that the device is the right one, but that the brick's
	// storage is not on it.
	ErrMissing = errors.New("the brick's storage is missing")
	// ErrDeviceMissing says that the device is absent, unlabelled or labelled
	// as another. It says nothing about the bricks on the real one.
	ErrDeviceMissing = errors.New("the device is missing")
	// ErrRefused says that Prepare, Measure or Release cannot accept the
	// device as it is, and has not changed it.
	ErrRefused = errors.New("the device is refused")
	// ErrNoRoom says that Provision or Grow found the device too full, as it
	// can be while the storage of a dropped brick awaits removal.
	ErrNoRoom = errors.New("the device has no room")
	// ErrMustUnmount says that Grow has enlarged all but the file system, which
	// only GrowUnmounted can.
	ErrMustUnmount = errors.New("the file system cannot grow while mounted")
	// ErrTooSoon says that Grow has enlarged all but the file system, whose last
	// growth is not yet in place on the disk. A later Grow finishes.
	ErrTooSoon = errors.New("the file system has only just grown")
)

// Errorf formats an error that belongs to class. The text of the class is
// left out, so the message must stand by itself.
func Errorf(class error, format string, args ...any) error {
	return &classed{class: class, cause: fmt.Errorf(format, args...)}
}

type classed struct{ class, cause error }

func (e *classed) Error() string   { return e.cause.Error() }
func (e *classed) Unwrap() []error { return []error{e.class, e.cause} }
