package store

import "github.com/bricklayer-storage/bricklayer/state"

// JoinToken finds a join token's record.
func (s *Snapshot) JoinToken(id string) (state.JoinToken, bool) {
	return get[state.JoinToken](s, joinTokens+id)
}

// JoinTokens lists the join tokens' records, spent and expired ones included.
func (s *Snapshot) JoinTokens() []state.JoinToken { return list[state.JoinToken](s, joinTokens) }
