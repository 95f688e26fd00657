// Package database holds a server's connections, and the small helpers that every part of the store uses with them.
package database

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign-desk/countersign/internal/dbpool"
	"github.com/countersign-desk/countersign/store/db"
)

// DB is a server's pools.
type DB struct {
	Quick *pgxpool.Pool // for statements that take no time
	Slow  *pgxpool.Pool // small, and on the read replica if there is one
	Q     *db.Queries   // on Quick
	SlowQ *db.Queries   // on Slow

	Primary dbpool.Database
	Hints   dbpool.Database // where to LISTEN
	Log     *slog.Logger

	watcher *pgxpool.Pool // one connection
}

// URLs says where the database is.
type URLs struct {
	Primary string // migrated
	Replica string // optional, for searches and exports
	Listen  string // optional: a direct connection for LISTEN, when Primary goes through a pooler
}

// The sizes of the pools, which with the writer's, the watcher's and the listener's make 17 connections a server.
const (
	quickConnections = 10
	slowConnections  = 4
)

// Open connects. It goes on without a read replica that is down, since the gate needs none.
func Open(ctx context.Context, urls URLs, log *slog.Logger) (_ *DB, err error) {
	d := &DB{Log: log}
	if d.Primary, err = dbpool.Probe(ctx, urls.Primary); err != nil {
		return nil, err
	}
	if d.Hints = d.Primary; urls.Listen != "" {
		if d.Hints, err = dbpool.Probe(ctx, urls.Listen); err != nil {
			return nil, fmt.Errorf("for LISTEN: %w", err)
		}
	}
	reads := d.Primary
	if urls.Replica != "" {
		reads, err = dbpool.ProbeReplica(ctx, urls.Replica)
		if errors.Is(err, dbpool.ErrDown) {
			log.Warn("searches, dashboards and exports wait until the read replica is up", "error", err)
		} else if err != nil {
			return nil, fmt.Errorf("the read replica: %w", err)
		}
	}
	if d.Quick, err = d.Primary.KeyedPool(ctx, quickConnections); err != nil {
		return nil, err
	}
	if d.Slow, err = reads.Pool(ctx, slowConnections); err != nil {
		d.Quick.Close()
		return nil, err
	}
	if d.watcher, err = d.Primary.Sentinel(ctx); err != nil {
		d.Quick.Close()
		d.Slow.Close()
		return nil, err
	}
	d.Q, d.SlowQ = db.New(d.Quick), db.New(d.Slow)
	return d, nil
}

// Close disconnects.
func (d *DB) Close() {
	d.Quick.Close()
	d.Slow.Close()
	d.watcher.Close()
}

// Now returns the time that rules go by.
func (d *DB) Now(ctx context.Context) (time.Time, error) {
	row, err := d.Q.SettingsVersion(ctx)
	return row.Now, err
}

// TimeOrNull is a time for a column that is NULL in place of zero.
func TimeOrNull(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}

// TimeOrZero undoes TimeOrNull.
func TimeOrZero(t *time.Time) time.Time {
	if t == nil {
		return time.Time{}
	}
	return *t
}

// ColumnOf returns one value of each row, for a statement that takes arrays.
func ColumnOf[R, V any](rows []R, value func(*R) V) []V {
	values := make([]V, len(rows))
	for i := range rows {
		values[i] = value(&rows[i])
	}
	return values
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// ArrayText spells a list as PostgreSQL reads an array.
func ArrayText(texts []string) string {
	out := append(make([]byte, 0, 256), '{')
	for i, text := range texts {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, '"'), arrayEscapes.Replace(text)...), '"')
	}
	return string(append(out, '}'))
}
