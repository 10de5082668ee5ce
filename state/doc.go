// Package state defines the pool's stored records, as plain data. Sizes are bytes.
//
// A record that came from the store is shared between its readers. Copy it
// before changing it, and clone any map or slice that the change touches.
package state
