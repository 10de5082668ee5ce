package state

// GlusterFS is what a daemon found installed as it started. It is never stored.
type GlusterFS struct {
	Release string `json:"release,omitempty"`
	// Caution is why that daemon cannot rely on it, or empty.
	Caution string `json:"caution,omitempty"`
}
