package policies

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// SimulationTimeout is how long a simulation may run.
const SimulationTimeout = 15 * time.Minute

// maxSimulations is how many may wait or run at once.
const maxSimulations = 2

// Simulation is a run of a draft policy over recorded calls.
type Simulation struct {
	ID          string
	Draft       PolicyDraft
	Days        int32 // how far back it looks; 0 for all that is kept
	StartedAt   time.Time
	Done, Total int64
	Forecast    *policy.Forecast // nil until it has finished
	Examples    map[int64]string // the tool or hook of each call that Forecast names, unless it has been purged since
	Failed      bool
}

// StartSimulation queues a simulation and returns its id.
func (s *Store) StartSimulation(ctx context.Context, draft PolicyDraft, days int32) (id string, err error) {
	source, err := checkedPolicy([]byte(draft.Source))
	if err != nil {
		return "", err
	}
	id = database.NewID("sim")
	return id, pgx.BeginFunc(ctx, s.db.Quick, func(tx pgx.Tx) error {
		q := db.New(tx)
		added, err := q.AddSimulation(ctx, db.AddSimulationParams{
			ID: id, Source: []byte(source), BasedOn: draft.BasedOn, Days: days, Patience: SimulationTimeout.Seconds(), Most: maxSimulations,
		})
		if err != nil {
			return fmt.Errorf("add a simulation: %w", err)
		}
		if added == 0 {
			return fault.Conflict("simulation_running", "%d simulations are running already. Try again when one has finished.", maxSimulations)
		}
		return q.ForgetSimulations(ctx)
	})
}

// Simulation returns a simulation as far as it has come.
func (s *Store) Simulation(ctx context.Context, id string) (Simulation, error) {
	if audit.CheckID("", id) != nil {
		return Simulation{}, fault.NotFound("simulation")
	}
	row, err := s.db.Q.GetSimulation(ctx, id)
	if err != nil {
		return Simulation{}, database.OrNotFound(err, "simulation")
	}
	sim := Simulation{
		ID: id, Draft: PolicyDraft{Source: string(row.Source), BasedOn: row.BasedOn}, Days: row.Days,
		StartedAt: row.StartedAt, Done: row.Done, Total: row.Total,
	}
	if row.Forecast == nil {
		sim.Failed = row.Failed || row.Now.Sub(row.StartedAt) > SimulationTimeout
		return sim, nil
	}
	if err := json.Unmarshal(row.Forecast, &sim.Forecast); err != nil {
		return sim, fmt.Errorf("read a simulation's result: %w", err)
	}
	sim.Examples, err = s.exampleNames(ctx, sim.Forecast)
	return sim, err
}

func (s *Store) exampleNames(ctx context.Context, f *policy.Forecast) (map[int64]string, error) {
	indexes := slices.Clone(f.Unknowable.Examples)
	for _, change := range f.Changes {
		indexes = append(indexes, change.Examples...)
	}
	rows, err := s.db.Q.TracedEntries(ctx, indexes)
	names := map[int64]string{}
	for _, row := range rows {
		if !row.Purged {
			names[row.Idx] = row.Name
		}
	}
	return names, err
}

// RunSimulation runs one simulation that no server is running, and reports whether there was one.
func (s *Store) RunSimulation(ctx context.Context) (bool, error) {
	ids, err := s.db.Q.UnfinishedSimulations(ctx, SimulationTimeout.Seconds())
	if err != nil {
		return false, fmt.Errorf("look for a simulation: %w", err)
	}
	return s.db.LeaseFirst(ctx, "simulation", ids, func(leased context.Context, id string) error {
		ctx, cancel := context.WithTimeout(leased, SimulationTimeout)
		defer cancel()
		progress := db.SaveSimulationParams{ID: id}
		forecast, err := s.simulate(ctx, &progress)
		if leased.Err() != nil {
			return nil // the next server starts it afresh
		}
		if progress.Failed = err != nil; err == nil {
			progress.Forecast, err = json.Marshal(forecast)
		}
		return errors.Join(err, s.db.Q.SaveSimulation(leased, progress))
	})
}

func (s *Store) simulate(ctx context.Context, progress *db.SaveSimulationParams) (none policy.Forecast, err error) {
	sim, err := s.Simulation(ctx, progress.ID)
	if err != nil {
		return none, err
	}
	draft, err := policy.Compile([]byte(sim.Draft.Source))
	if err != nil {
		return none, err
	}
	period := search.Period{To: sim.StartedAt.Add(time.Millisecond)}
	if sim.Days > 0 {
		period.From = sim.StartedAt.AddDate(0, 0, -int(sim.Days))
	}
	calls := gateCalls(period)
	if progress.Total, err = s.index.CountEntries(ctx, calls); err != nil {
		return none, err
	}
	return s.forecast(ctx, draft, calls, 0, func(done int64) error {
		progress.Done = done
		return s.db.Q.SaveSimulation(ctx, *progress)
	})
}

func gateCalls(period search.Period) search.Filter {
	return search.Records().With(search.Source, identity.ActorGate).During(period)
}

// forecast runs a draft over the calls from an index on, and says now and then how many it has done.
func (s *Store) forecast(ctx context.Context, draft *policy.Policy, calls search.Filter, from int64, report func(done int64) error) (policy.Forecast, error) {
	var done int64
	run, withClaims := draft.Simulate(), calls.With(search.Kind, string(ledger.KindAudit), string(ledger.KindClaim))
	err := s.index.EachMatch(ctx, withClaims, from, math.MaxInt64, func(entries []ledger.Entry) error {
		calls, err := s.replay(ctx, draft, run, entries)
		if done += calls; err != nil {
			return err
		}
		return report(done)
	})
	return run.Forecast(), err
}
