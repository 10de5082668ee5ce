package state

// Policy holds the cluster options. Its zero value is their defaults.
type Policy struct {
	// RefuseDegraded keeps a create that does not say from deferring bricks.
	RefuseDegraded bool `json:"refuse-degraded,omitempty"`
	// ProvisionerFallback lets loop devices serve a create that names LVM.
	ProvisionerFallback bool `json:"provisioner-fallback,omitempty"`
	// NoMultiplex gives each brick that starts from now on a process of its own.
	NoMultiplex bool `json:"no-multiplex,omitempty"`
	// MaxBricksPerProcess is 0 for DefaultBricksPerProcess.
	MaxBricksPerProcess int `json:"max-bricks-per-process,omitempty"`
}

// DefaultBricksPerProcess bounds what the crash of one process takes down.
const DefaultBricksPerProcess = 16

// BricksPerProcess is how many bricks a shared process may be given.
func (p Policy) BricksPerProcess() int {
	if p.MaxBricksPerProcess == 0 {
		return DefaultBricksPerProcess
	}
	return p.MaxBricksPerProcess
}

// SharesProcesses reports whether a brick that starts joins a shared process.
func (p Policy) SharesProcesses() bool { return !p.NoMultiplex && p.BricksPerProcess() > 1 }

// OptionGroup is a named set of volume options. Only custom groups are stored.
type OptionGroup struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Options holds the value that each option gets when the group is set on.
	Options map[string]string `json:"options"`
}
