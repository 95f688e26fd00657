package jobs

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"github.com/countersign-desk/countersign/store"
)

type simulator struct {
	river.WorkerDefaults[store.SimulateArgs]
	store *store.Store
}

func (w *simulator) Work(ctx context.Context, job *river.Job[store.SimulateArgs]) error {
	return w.store.RunSimulation(ctx, job.Args.ID)
}

func (*simulator) Timeout(*river.Job[store.SimulateArgs]) time.Duration {
	return store.SimulationTimeout
}
