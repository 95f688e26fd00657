// Package store opens the database, and builds the parts that work on it. Each part imports only those above it here.
package store

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/alerts"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/dashboard"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/delivery"
	"github.com/countersign-desk/countersign/store/desk"
	"github.com/countersign-desk/countersign/store/exports"
	"github.com/countersign-desk/countersign/store/forms"
	"github.com/countersign-desk/countersign/store/gate"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/index"
	"github.com/countersign-desk/countersign/store/intake"
	"github.com/countersign-desk/countersign/store/integrity"
	"github.com/countersign-desk/countersign/store/passkeys"
	"github.com/countersign-desk/countersign/store/policies"
	"github.com/countersign-desk/countersign/store/purge"
	"github.com/countersign-desk/countersign/store/readings"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/trace"
	"github.com/countersign-desk/countersign/store/witnesses"
	"github.com/countersign-desk/countersign/store/writer"
)

// Config says where a store keeps things.
type Config struct {
	DatabaseURL string // of a migrated database
	ReplicaURL  string // optional, for searches and exports
	ListenURL   string // optional: a direct connection for LISTEN, when DatabaseURL goes through a pooler
	DataDir     string // holds the secret keys and the last checkpoint seen
	Log         *slog.Logger
}

// Store is the parts, lowest first.
type Store struct {
	DB     *database.DB
	Writer *writer.Writer

	Index     *index.Store
	Approvals *approvals.Store

	Gate      *gate.Store
	Forms     *forms.Store
	Access    *access.Store
	Passkeys  *passkeys.Store
	Policies  *policies.Store
	Intake    *intake.Store
	Delivery  *delivery.Store
	Alerts    *alerts.Store
	Dashboard *dashboard.Store
	Witnesses *witnesses.Store
	Readings  *readings.Store

	Trace *trace.Store
	Purge *purge.Store

	Desk      *desk.Store
	Integrity *integrity.Store
	Exports   *exports.Store

	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open connects, and starts a new ledger if the database has none.
// It fails if the data folder's keys are not those of the database.
func Open(ctx context.Context, config Config) (*Store, error) {
	urls := database.URLs{Primary: config.DatabaseURL, Replica: config.ReplicaURL, Listen: config.ListenURL}
	conns, err := database.Open(ctx, urls, cmp.Or(config.Log, slog.Default()))
	if err != nil {
		return nil, err
	}
	w, err := writer.Open(ctx, conns, config.DataDir)
	if err != nil {
		conns.Close()
		return nil, err
	}
	s := build(conns, w)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.background.Go(func() { s.Approvals.WakeWaiters(running) })
	return s, nil
}

func build(conns *database.DB, w *writer.Writer) *Store {
	s := &Store{DB: conns, Writer: w, Index: index.New(conns)}
	states := sessions.New(conns, w)
	nodes := graph.New(w, states)
	s.Approvals = approvals.New(conns, w, states)
	s.Gate = gate.New(conns, w, states, nodes, s.Approvals)
	s.Forms = forms.New(conns, w)
	s.Access = access.New(conns, w, s.Index, s.Approvals)
	s.Passkeys = passkeys.New(conns, w, s.Approvals)
	s.Policies = policies.New(conns, w, s.Index, s.Approvals)
	s.Intake = intake.New(conns, w, nodes, s.Approvals)
	s.Delivery = delivery.New(conns, w, s.Approvals)
	s.Alerts = alerts.New(conns, w, s.Approvals)
	s.Dashboard = dashboard.New(conns, w, s.Index)
	s.Witnesses = witnesses.New(conns, w)
	s.Readings = readings.New(conns, w)
	s.Trace = trace.New(conns, w, s.Index, nodes, s.Policies, s.Approvals)
	s.Purge = purge.New(conns, w, s.Index, states, s.Approvals, s.Dashboard, s.Trace)
	s.Desk = desk.New(conns, w, s.Approvals, s.Purge)
	s.Integrity = integrity.New(conns, w, states, nodes, s.Index, s.Approvals)
	s.Exports = exports.New(conns, w, s.Index, s.Approvals, s.Trace, s.Purge, s.Desk, s.Witnesses)
	return s
}

// Close finishes the writes that are waiting, and disconnects.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
	s.Writer.Close()
	s.DB.Close()
}
