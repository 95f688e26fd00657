package database

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// PlanByKey is for queries that only read a range of the ledger and look rows up by key. The
	// planner's statistics lag behind a growing ledger, and compiling takes longer than such a query.
	PlanByKey = `SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`

	// PlanOnce is PlanByKey for a batch of prepared statements. Left alone, the planner would plan
	// each anew, or keep the table scan that it chose while the table was empty.
	PlanOnce = `SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
		set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`
)

// SearchSnapshot shows an index and its rows as of one moment. Its queries
// all follow a primary key, whatever the planner's statistics say.
var SearchSnapshot = pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off;
	SET LOCAL plan_cache_mode = force_generic_plan`}

// ReadSnapshot shows read the database as of one moment.
func ReadSnapshot(ctx context.Context, pool *pgxpool.Pool, read func(pgx.Tx) error) error {
	options := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " + PlanByKey}
	return pgx.BeginTxFunc(ctx, pool, options, read)
}
