package client

import "net/url"

// Filter selects peers or volumes by their metadata: those that have Key, those
// with any key set to Value, or with both those that have that pair. The zero
// Filter selects all.
type Filter struct {
	Key   string
	Value string
}

func (f Filter) query() url.Values {
	query := url.Values{}
	if f.Key != "" {
		query.Set("key", f.Key)
	}
	if f.Value != "" {
		query.Set("value", f.Value)
	}
	return query
}
