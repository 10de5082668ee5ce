package rest

import (
	"maps"
	"net/http"
	"slices"
	"strings"
)

// maxMetadata bounds the bytes in the keys and values of one object's metadata.
const maxMetadata = 4096

// MergeMetadata returns a new map of the stored pairs overlaid with the given
// ones, or a 400 if a given key is the daemon's own or the result is too big.
func MergeMetadata(stored, given map[string]string) (map[string]string, error) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if key == "" || strings.HasPrefix(key, "_") {
			return nil, Invalid(`field "metadata" has the key %q; keys must not be empty or start with "_"`, key)
		}
	}
	merged := map[string]string{}
	maps.Copy(merged, stored)
	maps.Copy(merged, given)
	size := 0
	for key, value := range merged {
		size += len(key) + len(value)
	}
	if size > maxMetadata {
		return nil, Invalid(`field "metadata" would hold %d bytes; keys and values may total %d`, size, maxMetadata)
	}
	return merged, nil
}

// MatchesFilter reports whether metadata passes the request's "key" and
// "value" query parameters.
func MatchesFilter(r *http.Request, metadata map[string]string) bool {
	query := r.URL.Query()
	if !query.Has("key") && !query.Has("value") {
		return true
	}
	for key, value := range metadata {
		if (!query.Has("key") || key == query.Get("key")) && (!query.Has("value") || value == query.Get("value")) {
			return true
		}
	}
	return false
}
