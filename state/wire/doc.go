// Package wire defines the messages between daemons, as plain data. None is
// stored, and none has a format: each side accepts a missing or unknown field.
// Sizes are bytes.
package wire
