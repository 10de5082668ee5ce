package store

import "github.com/bricklayer-storage/bricklayer/state"

// Policy returns the cluster options.
func (s *Snapshot) Policy() state.Policy {
	policy, _ := get[state.Policy](s, policyKey)
	return policy
}

// OptionGroups lists the custom option groups by name.
func (s *Snapshot) OptionGroups() []state.OptionGroup {
	return list[state.OptionGroup](s, groups)
}
