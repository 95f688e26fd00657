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
	Pooled  bool
	config  *pgxpool.Config
	sockets *sockets
}

// Probe connects once, to learn what is at the other end. Its connections refuse a standby, so that
// none lingers there after a name has led to one during a failover.
func Probe(ctx context.Context, url string) (Database, error) {
	d, err := parse(url)
	if err != nil {
		return Database{}, err
	}
	d.config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	return d.detectPooler(ctx, url)
}

// ProbeReplica is Probe for a database that is only read. When it is down, the error is ErrDown,
// and comes with a Database that will work once it is up.
func ProbeReplica(ctx context.Context, url string) (Database, error) {
	d, err := parse(url)
	if err != nil {
		return Database{}, err
	}
	replica, err := d.detectPooler(ctx, url)
	if err != nil {
		return d.behindPooler(url), fmt.Errorf("%w: %w", ErrDown, err) // that mode works either way
	}
	return replica, nil
}

// ErrDown says that a read replica cannot be reached now.
var ErrDown = errors.New("the read replica is down")

func parse(url string) (Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return Database{}, fmt.Errorf("read the database URL: %w", err)
	}
	conn := config.ConnConfig
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "countersign")
	dial, open := conn.DialFunc, &sockets{}
	conn.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		dialled, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		if local, ok := dialled.(*net.UnixConn); ok {
			_ = local.SetWriteBuffer(sendBuffer) // the system may allow less
		}
		return open.add(dialled), nil
	}
	return Database{config: config, sockets: open}, nil
}

func (d Database) detectPooler(ctx context.Context, url string) (Database, error) {
	conn, err := d.Connect(ctx)
	if err != nil {
		return Database{}, fmt.Errorf("connect to the database: %w", err)
	}
	defer conn.Close(ctx)
	var backend uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&backend); err != nil {
		return Database{}, fmt.Errorf("query the database: %w", err)
	}
	if backend != conn.PgConn().PID() { // a pooler greets us with an id of its own
		return d.behindPooler(url), nil
	}
	return d, nil
}

func (d Database) behindPooler(url string) Database {
	if !strings.Contains(url, "default_query_exec_mode") {
		d.config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	d.Pooled = true
	return d
}

// Pool opens a pool of at most size connections.
func (d Database) Pool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config := d.config.Copy()
	config.MaxConns = size
	return pgxpool.NewWithConfig(ctx, config)
}

// planOnce keeps a statement that takes an array from being planned at each use, which costs several times
// its run. A plan that is kept must not be the table scan that suited the table while it was empty.
const planOnce = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"

// KeyedPool is Pool for statements that look rows up by key.
func (d Database) KeyedPool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	if !d.Pooled {
		d.config = d.config.Copy()
		d.config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, planOnce)
			return err
		}
	}
	return d.Pool(ctx, size)
}

// Sentinel opens a pool of one connection, which is made now and never replaced on the quiet. A fault
// that takes all connections therefore takes this one, and its user sees that.
func (d Database) Sentinel(ctx context.Context) (*pgxpool.Pool, error) {
	const never = 100 * 365 * 24 * time.Hour
	config := d.config.Copy()
	config.MaxConns, config.MaxConnLifetime = 1, never
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fmt.Errorf("connect to the database: %w", err)
	}
	return pool, nil
}

// Connect opens one connection.
func (d Database) Connect(ctx context.Context) (*pgx.Conn, error) {
	return pgx.ConnectConfig(ctx, d.config.ConnConfig)
}

// Role is the name that we connect under.
func (d Database) Role() string { return d.config.ConnConfig.User }
