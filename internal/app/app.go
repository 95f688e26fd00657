// Package app puts the service together, the same way for serve, the demo and tests.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/jobs"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/witness"
	"github.com/countersign-desk/countersign/store/access"
	"github.com/countersign-desk/countersign/store/writer"
	"github.com/countersign-desk/countersign/web"
)

// Config is everything that a server is started with.
type Config struct {
	Storage
	Listen         string
	MetricsListen  string // empty for no metrics
	PublicURL      string // default: the address that it listens on
	OIDC           web.OIDCConfig
	SessionLife    access.SessionLife
	CredentialLife time.Duration // of what `countersign login` gives
	TrustedProxies []netip.Prefix
	Grants         []identity.Grant
	Witnesses      []witness.Witness
	Policy         []byte        // published if it differs from the file last given
	Destinations   []sink.Named  // nil leaves those of an earlier file alone
	Grace          time.Duration // for requests under way at shutdown
	Demo           bool
	NoJobs         bool
}

// App is a running server.
type App struct {
	*Database
	Web       *web.Server
	Address   string // host:port that it listens on
	PublicURL string

	flagsGeneration int // the ledger's, when the flags were last applied or refused

	stop    context.CancelFunc
	failed  <-chan struct{}
	running *errgroup.Group
}

// Start returns once the server is listening. It runs until Close, whatever becomes of ctx.
func Start(ctx context.Context, config Config) (_ *App, err error) {
	// The port comes first, so that a second server fails before it has changed any setting.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer func() {
		if err != nil {
			listener.Close()
		}
	}()
	public, err := publicURL(config.PublicURL, listener.Addr(), config.Demo)
	if err != nil {
		return nil, err
	}
	a := &App{Address: listener.Addr().String(), PublicURL: public.String()}
	if a.Database, err = config.Open(ctx); err != nil {
		return nil, err
	}
	if err = a.prepare(ctx, config, public); err != nil {
		return nil, errors.Join(err, a.Database.Close())
	}

	ctx, a.stop = context.WithCancel(context.WithoutCancel(ctx))
	a.running, ctx = errgroup.WithContext(ctx)
	a.failed = ctx.Done()
	if config.MetricsListen != "" {
		if err = a.startMetrics(ctx, config.MetricsListen); err != nil {
			return nil, errors.Join(err, a.Close())
		}
	}
	a.running.Go(func() error { return a.Web.Serve(ctx, listener, config.Grace) })
	a.running.Go(func() error { a.keepFlags(ctx, config); return nil })
	if !config.NoJobs {
		a.running.Go(func() error {
			jobs.Run(ctx, a.Store, jobs.Config{PublicURL: a.PublicURL, Witnesses: config.Witnesses, Log: slog.Default()})
			return nil
		})
	}
	return a, nil
}

func (a *App) prepare(ctx context.Context, config Config, public *url.URL) (err error) {
	err = a.applyFlags(ctx, config)
	if errors.Is(err, writer.ErrHalted) {
		// It must still start, so that people can read the ledger and see why.
		slog.Error("--grant, --witness, --destinations and --policy wait until the rollback is acknowledged", "error", err)
	} else if err != nil {
		return err
	}
	a.flagsGeneration = a.Store.Writer.Generation()
	config.OIDC.GroupsClaim = cmp.Or(config.OIDC.GroupsClaim, "groups")
	a.Web, err = web.New(a.Store, web.Config{
		PublicURL: public, OIDC: config.OIDC, TrustedProxies: config.TrustedProxies, Demo: config.Demo,
		CredentialLife: cmp.Or(config.CredentialLife, 7*24*time.Hour),
		SessionLife:    access.SessionLife{Idle: cmp.Or(config.SessionLife.Idle, time.Hour), Max: cmp.Or(config.SessionLife.Max, 12*time.Hour)},
	})
	return err
}

// Wait returns when ctx ends or a part of the server has failed. Close gives the cause.
func (a *App) Wait(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-a.failed:
	}
}

// Close stops taking requests, lets those under way finish, and only then closes the database.
func (a *App) Close() error {
	a.stop()
	err := a.running.Wait()
	return errors.Join(err, a.Database.Close())
}
