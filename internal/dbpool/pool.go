// Package dbpool opens pools of database connections that work directly or through a pooler such as PgBouncer.
package dbpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	connectTimeout = 5 * time.Second
	pingTimeout    = 2 * time.Second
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

// Reach connects once, to learn what is at the other end. Its connections refuse a standby, so that
// none lingers there after a name has led to one during a failover.
func Reach(ctx context.Context, url string) (Database, error) {
	config, err := parse(url)
	if err != nil {
		return Database{}, err
	}
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return probe(ctx, url, config)
}

// ReachReplica is Reach for a database that is only read. When it is down, the error is ErrDown,
// and comes with a Database that will work once it is up.
func ReachReplica(ctx context.Context, url string) (Database, error) {
	config, err := parse(url)
	if err != nil {
		return Database{}, err
	}
	replica, err := probe(ctx, url, config)
	if err != nil {
		return behindPooler(url, config), fmt.Errorf("%w: %w", ErrDown, err) // that mode works either way
	}
	return replica, nil
}

// ErrDown says that a read replica cannot be reached now.
var ErrDown = errors.New("the read replica is down")

func parse(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("read the database URL: %w", err)
	}
	conn := config.ConnConfig
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "countersign")
	dial := conn.DialFunc
	conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := dial(ctx, network, address)
		if local, ok := socket.(*net.UnixConn); ok {
			_ = local.SetWriteBuffer(sendBuffer) // the system may allow less
		}
		return socket, err
	}
	return config, nil
}

func probe(ctx context.Context, url string, config *pgxpool.Config) (Database, error) {
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return Database{}, fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.Close(ctx)
	var backend uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&backend); err != nil {
		return Database{}, fmt.Errorf("query the database: %w", err)
	}
	if backend != conn.PgConn().PID() { // a pooler greets us with an id of its own
		return behindPooler(url, config), nil
	}
	return Database{config: config}, nil
}

func behindPooler(url string, config *pgxpool.Config) Database {
	if !strings.Contains(url, "default_query_exec_mode") {
		config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	return Database{Pooled: true, config: config}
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
