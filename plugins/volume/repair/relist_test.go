package repair

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair/rebuild"
	"github.com/bricklayer-storage/bricklayer/state/wire"
)

func TestEmptyBacklogsCountOnlyOnceEveryWholeReplicaHasRelisted(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Replica: 3})
	s.off(2)
	s.replace(t, 2, rebuild.ByOperator)
	s.startNewBricks()

	for i := range 2 {
		s.report(i, func(r *wire.BrickReport) { r.Findings = wire.Findings{Error: "a file is unreadable"} })
		require.ErrorContains(t, s.step(s.present), "a file is unreadable")
		s.report(i, func(r *wire.BrickReport) { r.Findings = wire.Findings{Done: true} })
		require.NoError(t, s.step(s.present))
		require.Zero(t, s.emptySince)
		s.report(i, func(r *wire.BrickReport) { r.Findings.Relisted = true })
	}
	require.NoError(t, s.step(s.present))
	require.NotZero(t, s.emptySince)
}

func TestADispersedRebuildWaitsForNoRelisting(t *testing.T) {
	s := newStage(t, api.VolumeCreateRequest{Disperse: 3})
	s.replace(t, 2, rebuild.ByOperator)
	s.startNewBricks()
	require.NoError(t, s.step(s.present))
	require.NotZero(t, s.emptySince)
}
