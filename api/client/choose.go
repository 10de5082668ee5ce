package client

import (
	"context"
	"net/http"
)

// ChooseEndpoint has later calls begin with the first endpoint whose daemon has
// quorum or, failing that, the first that answers. So a change does not go to a
// daemon that hangs or is cut off while another could make it. With one
// endpoint it sends nothing.
func (c *Client) ChooseEndpoint(ctx context.Context) {
	if len(c.endpoints) == 1 {
		return
	}
	chosen := -1
	for i := range c.endpoints {
		stale := false
		// The caller's listeners are not told of an answer that it does not see.
		limited, cancel := context.WithTimeout(context.WithValue(ctx, staleKey{}, func() { stale = true }), connectTimeout)
		_, err := c.attempt(limited, c.endpoints[i], get("v1", "cluster", "status"), nil)
		cancel()
		if err == nil && !stale {
			chosen = i
			break
		}
		if chosen < 0 && (err == nil || StatusOf(err) == http.StatusUnauthorized) {
			chosen = i
		}
	}
	c.first.Store(int64(max(chosen, 0)))
}
