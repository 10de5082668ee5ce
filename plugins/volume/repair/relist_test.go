package repair

import (
	"context"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func (s *stage) Online(peer uuid.UUID) bool { return s.answers[peer].Err == nil }

func (s *stage) Ask(_ context.Context, peer uuid.UUID, _ wire.Query) (wire.Report, error) {
	return s.answers[peer].Report, s.answers[peer].Err
}

func TestEmptyBacklogsCountOnlyOnceEveryWholeReplicaHasRelisted(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(2)
	s.replace(t, 2, ByOperator)
	s.admit()
	var emptySince time.Time
	advance := func() error { return New(Config{Peers: s}).advance(t.Context(), s.view(), &emptySince) }

	for i := range 2 {
		s.report(i, func(r *wire.BrickReport) { r.Findings = wire.Findings{Error: "a file is unreadable"} })
		require.ErrorContains(t, advance(), "a file is unreadable")
		s.report(i, func(r *wire.BrickReport) { r.Findings = wire.Findings{Done: true} })
		require.NoError(t, advance())
		require.Zero(t, emptySince)
		s.report(i, func(r *wire.BrickReport) { r.Findings.Relisted = true })
	}
	require.NoError(t, advance())
	require.NotZero(t, emptySince)
}

func TestADispersedRebuildWaitsForNoRelisting(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	s.replace(t, 2, ByOperator)
	s.admit()
	require.True(t, s.view().relisted())
}
