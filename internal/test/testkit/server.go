package testkit

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/demo/idp"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/test/testdb"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/access"
)

// Server is one replica of the service.
type Server struct {
	URL      string
	Store    *store.Store // replaced by Restart
	App      *app.App     // nil while stopped
	Config   app.Config   // what Restart starts with
	Provider *idp.Provider

	t     testing.TB
	ahead *atomic.Int64 // how far the clock has been moved

	program string // what Spawn and Exec run, if not this checkout's
}

// Option changes how a server starts.
type Option func(*app.Config)

// NoJobs starts a server without its background work, the expiry sweeper included.
func NoJobs(config *app.Config) { config.NoJobs = true }

// OnLocalhost gives a server a host name, without which browsers offer no passkeys.
func OnLocalhost(config *app.Config) {
	config.PublicURL = "http://" + strings.Replace(config.Listen, "127.0.0.1", "localhost", 1)
}

// Start runs a server on a new database until the test ends.
func Start(t testing.TB, options ...Option) *Server {
	t.Helper()
	s := prepare(t)
	s.start(options)
	return s
}

func prepare(t testing.TB) *Server {
	t.Helper()
	return prepareOn(t, testdb.New(t))
}

func prepareOn(t testing.TB, databaseURL string) *Server {
	t.Helper()
	provider, err := idp.Start(0, idp.Accounts...)
	Check(t, err)
	t.Cleanup(func() { Check(t, provider.Close()) })
	ahead := new(atomic.Int64)
	provider.Now = func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }

	config := app.Config{Listen: FreeAddress(t), Storage: app.Storage{DataDir: t.TempDir(), DatabaseURL: databaseURL}}
	provider.Register(&config)
	return &Server{Config: config, Provider: provider, t: t, ahead: ahead}
}

func (s *Server) start(options []Option) {
	s.t.Helper()
	for _, option := range options {
		option(&s.Config)
	}
	running, err := app.Start(s.t.Context(), s.Config)
	// A process that another test is starting holds our closed listener until it has exec'd.
	for try := 0; errors.Is(err, syscall.EADDRINUSE) && try < 20; try++ {
		time.Sleep(50 * time.Millisecond)
		running, err = app.Start(s.t.Context(), s.Config)
	}
	Check(s.t, err)
	s.App, s.Store, s.URL = running, running.Store, "http://"+running.Address
	if strings.HasPrefix(running.PublicURL, "http://localhost:") && strings.HasSuffix(running.PublicURL, strings.TrimPrefix(running.Address, "127.0.0.1")) {
		s.URL = running.PublicURL
	}
	s.Config.Listen = running.Address
	s.t.Cleanup(s.Stop)
}

// Stop shuts the server down at once.
func (s *Server) Stop() {
	if s.App != nil {
		Check(s.t, s.App.Close())
		s.App = nil
	}
}

// Restart stops the server if it runs, and starts it at the same address.
func (s *Server) Restart(options ...Option) {
	s.t.Helper()
	s.Stop()
	s.start(options)
}

// Replica starts another server on the same database, with a copy of the keys.
func (s *Server) Replica(options ...Option) *Server {
	s.t.Helper()
	replica := &Server{Config: s.Config, Provider: s.Provider, t: s.t, ahead: s.ahead}
	replica.Config.Listen, replica.Config.DataDir = FreeAddress(s.t), s.copyKeys()
	replica.start(options)
	return replica
}

// copyKeys returns a new data folder that holds the same keys.
func (s *Server) copyKeys() string {
	s.t.Helper()
	dir := s.t.TempDir()
	Check(s.t, os.CopyFS(string(keyring.In(dir)), os.DirFS(string(keyring.In(s.Config.DataDir)))))
	return dir
}

// Advance moves the database's clock, and the provider's, on by d.
// Browser sessions age too: sign in again after an hour or more.
func (s *Server) Advance(d time.Duration) {
	s.t.Helper()
	testdb.Advance(s.t, s.Config.DatabaseURL, d)
	s.ahead.Add(int64(d))
}

// Publish makes source the policy, as --policy does.
func (s *Server) Publish(source string) {
	s.t.Helper()
	Check(s.t, s.Store.Policies.PublishPolicyFile(s.t.Context(), []byte(source)))
}

// Agent returns a caller with a new key of the named agent, whose owner is the account "maker".
// The default scope is gate.
func (s *Server) Agent(name string, scopes ...string) *Caller {
	s.t.Helper()
	key, err := s.Store.Access.CreateKeyByCommand(s.t.Context(), access.NewKey{Agent: name, Scopes: scopes}, "maker@example.com")
	Check(s.t, err)
	return s.WithKey(key)
}

// Person adds an account that holds roles, and signs it in. Its address is subject@example.com.
func (s *Server) Person(subject string, roles ...string) *Caller {
	s.t.Helper()
	for _, role := range roles {
		if grant := (identity.Grant{Role: role, Kind: identity.ByGroup, Value: role}); !slices.Contains(s.Config.Grants, grant) {
			s.Config.Grants = append(slices.Clone(s.Config.Grants), grant)
			Check(s.t, s.Store.Access.SetFlagGrants(s.t.Context(), s.Config.Grants))
		}
	}
	s.Provider.Put(idp.Account{Subject: subject, Name: "Account " + subject, Groups: roles})
	return s.SignIn(subject)
}

// SQL connects to the database as a superuser.
func (s *Server) SQL() *pgx.Conn {
	s.t.Helper()
	conn, err := pgx.Connect(s.t.Context(), s.Config.DatabaseURL)
	Check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) }) // the test may have cut it
	return conn
}

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// patience is long because a loaded machine is slow, and a passing test never waits it out.
const patience = time.Minute

// Eventually waits until holds returns true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
