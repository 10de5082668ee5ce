package volume

import (
	"github.com/bricklayer-storage/bricklayer/api"
	"github.com/bricklayer-storage/bricklayer/health"
	"github.com/bricklayer-storage/bricklayer/plugins/volume/repair"
	"github.com/bricklayer-storage/bricklayer/state"
	"github.com/bricklayer-storage/bricklayer/store"
	"github.com/bricklayer-storage/bricklayer/transaction"
)

// HealthOf is health.Of.
func HealthOf(snap *store.Snapshot, v state.Volume, answers transaction.Answers) api.Health {
	return health.Of(snap, v, answers)
}

// Graces is repair.Graces.
type Graces = repair.Graces
