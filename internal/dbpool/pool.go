// Package dbpool opens pools of database connections that work directly or through a pooler such as PgBouncer.
package dbpool

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/countersign-desk/countersign/internal/socket"
)

const (
	connectTimeout = 5 * time.Second
	// sendBuffer takes a whole commit, so that the database need not wait for the rest of one. TCP's grows by itself.
	sendBuffer = 1 << 20
)

// Database is a URL that has been reached.
type Database struct {
	// Pooled says that one of our connections may be served by several of PostgreSQL's,
	// so nothing may outlive a transaction: no LISTEN, and no named statement.
	Pooled bool
	config *pgxpool.Config
}

// Reach connects once, to learn what is at the other end.
func Reach(ctx context.Context, url string) (Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return Database{}, fmt.Errorf("read the database URL: %w", err)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	dial := config.ConnConfig.DialFunc
	config.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if local, ok := conn.(*net.UnixConn); ok {
			_ = local.SetWriteBuffer(sendBuffer) // the system may allow less
		}
		return socket.Direct(conn), err
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return Database{}, fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.Close(ctx)
	var backend uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&backend); err != nil {
		return Database{}, fmt.Errorf("query the database: %w", err)
	}
	pooled := backend != conn.PgConn().PID() // a pooler greets us with an id of its own
	if pooled && !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return Database{Pooled: pooled, config: config}, nil
}

// Pool opens a pool of at most size connections.
func (d Database) Pool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config := d.config.Copy()
	config.MaxConns = size
	return pgxpool.NewWithConfig(ctx, config)
}

// Connect opens one connection.
func (d Database) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, d.config.ConnConfig)
}

// Role is the name that we connect under.
func (d Database) Role() string { return d.config.ConnConfig.User }
