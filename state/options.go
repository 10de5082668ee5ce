package state

// Policy holds the cluster options. Its zero value is their defaults.
type Policy struct {
	// RefuseDegraded keeps a create that does not say from deferring bricks.
	RefuseDegraded bool `json:"refuse-degraded,omitempty"`
	// ProvisionerFallback lets loop devices serve a create that names LVM.
	ProvisionerFallback bool `json:"provisioner-fallback,omitempty"`
}

// OptionGroup is a named set of volume options. Only custom groups are stored.
type OptionGroup struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Options holds the value that each option gets when the group is set on.
	Options map[string]string `json:"options"`
}
