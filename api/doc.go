// Package api holds the types that travel over Bricklayer's REST API.
//
// Keys that GlusterD2 has keep its spelling and are left out where it leaves
// them out. Keys that Bricklayer adds to a response are always present, zero or
// not. The enums that GlusterD2 has must never gain a value, because its client
// fails the whole call on one that it does not know.
//
// Sizes are in bytes. A nil list or map is encoded as null, so whoever builds a
// response must use empty ones.
package api
