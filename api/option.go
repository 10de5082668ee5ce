package api

// OptionLevel says how much care an option takes. A request must allow each
// level other than OptionBasic.
type OptionLevel string

// Option levels.
const (
	OptionBasic        OptionLevel = "Basic"
	OptionAdvanced     OptionLevel = "Advanced"
	OptionExperimental OptionLevel = "Experimental"
	OptionDeprecated   OptionLevel = "Deprecated"
)

// Option is an option as one volume has it.
type Option struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	// Modified is true from a set until a reset, whatever the value.
	Modified     bool        `json:"modified"`
	DefaultValue string      `json:"default-value"`
	Level        OptionLevel `json:"option-level"`
	Description  string      `json:"description"`
	// StockNames are what stock "gluster volume set" calls the option.
	StockNames []string `json:"stock-names"`
}

// OptionLevels is the part of a request that allows levels of option.
type OptionLevels struct {
	AllowAdvanced     bool `json:"allow-advanced-options,omitempty"`
	AllowExperimental bool `json:"allow-experimental-options,omitempty"`
	AllowDeprecated   bool `json:"allow-deprecated-options,omitempty"`
}

// OptionSetRequest is the body of POST /v1/volumes/{name}/options.
type OptionSetRequest struct {
	// Options is keyed by the names of options or of groups.
	Options map[string]string `json:"options"`
	OptionLevels
}

// OptionResetRequest is the body of DELETE /v1/volumes/{name}/options.
type OptionResetRequest struct {
	// Options names options or groups.
	Options []string `json:"options,omitempty"`
	// Force also resets the options that GlusterFS marks as needing it.
	Force bool `json:"force,omitempty"`
	All   bool `json:"all,omitempty"`
}

// OptionGroup is a named set of volume options.
type OptionGroup struct {
	Name        string        `json:"name"`
	Options     []GroupOption `json:"options"`
	Description string        `json:"description"`
}

// GroupOption is an option and the value that it gets when its group is set on.
type GroupOption struct {
	Name    string `json:"name"`
	OnValue string `json:"onvalue"`
}

// OptionGroupRequest is the body of POST /v1/volumes/options-group.
type OptionGroupRequest struct {
	OptionGroup
	OptionLevels
}

// Keys of the cluster options that can be set.
const (
	// ClusterAllowDegraded is the default of VolumeCreateRequest.AllowDegraded.
	ClusterAllowDegraded = "cluster.allow-degraded"
	// ClusterProvisionerFallback lets loop devices serve a create that names
	// ProvisionerLVM, if the LVM devices cannot.
	ClusterProvisionerFallback = "cluster.provisioner-fallback"
	// ClusterBrickMultiplex has the bricks that start on a peer share processes.
	ClusterBrickMultiplex = "cluster.brick-multiplex"
	// ClusterMaxBricksPerProcess bounds the bricks of a shared process.
	ClusterMaxBricksPerProcess = "cluster.max-bricks-per-process"
)

// ClusterOption is an option of the whole pool.
type ClusterOption struct {
	Key     string `json:"key"`
	Value   string `json:"value"`
	Default string `json:"default"`
	// Modified is true while Value is not Default.
	Modified    bool   `json:"modified"`
	Description string `json:"description"`
}

// ClusterOptionsRequest is the body of POST /v1/cluster/options.
type ClusterOptionsRequest struct {
	Options map[string]string `json:"options"`
}
