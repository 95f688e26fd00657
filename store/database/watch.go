package database

import (
	"context"
	"errors"
	"time"

	"github.com/countersign-desk/countersign/store/db"
)

// watchTimeout is how long the database may take over a trivial query before all connections to it count as lost.
const watchTimeout = 5 * time.Second

// Watch runs a trivial query on a connection that is kept for those, so no other work can delay it. If no answer
// comes, it hangs up on the database: a machine or a network that vanishes closes nothing, and requests and jobs would wait for good.
func (d *DB) Watch(ctx context.Context, query func(context.Context, *db.Queries) error) error {
	ctx, cancel := context.WithTimeout(ctx, watchTimeout)
	defer cancel()
	err := query(ctx, db.New(d.watcher))
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		d.Log.Warn("the database has stopped answering; connecting to it anew")
		d.Primary.HangUp()
		d.Hints.HangUp()
		d.Quick.Reset()
		d.Slow.Reset()
	}
	return err
}
