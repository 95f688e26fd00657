package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/dbclock"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/migrations"
)

const (
	day         = 24 * time.Hour
	historyDays = 28
)

// history plays the past through a real server whose database's clock is set back,
// so that every entry is one that the product itself wrote.
type history struct {
	shop
	server *app.App
	issuer string
	clock  *pgx.Conn
	ago    time.Duration // how far the clock is behind
	agents map[string]*client.Client
	people map[string]identity.Person
}

// ensureHistory fills a new database. The ledger's time never goes backwards, so any other is left as it is.
func ensureHistory(ctx context.Context, config app.Config, out io.Writer) (err error) {
	if err := migrations.Apply(ctx, config.DatabaseURL); err != nil {
		return err
	}
	config.DatabaseURL += "&synchronous_commit=off" // made-up history need not wait for the disk
	h := &history{shop: shop{rand.New(rand.NewPCG(1, 2))}, issuer: config.OIDC.Issuer, people: map[string]identity.Person{}}
	if h.clock, err = pgx.Connect(ctx, config.DatabaseURL); err != nil {
		return err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		err = errors.Join(err, dbclock.Set(ctx, h.clock, 0), h.clock.Close(ctx)) // also mends a run that was killed
	}()
	var started bool
	if err := h.clock.QueryRow(ctx, "SELECT EXISTS (SELECT FROM agents)").Scan(&started); err != nil || started {
		return err
	}

	fmt.Fprintln(out, "Writing four weeks of sample history…")
	if err := h.travel(ctx, historyDays*day+time.Hour); err != nil {
		return err
	}
	config.Listen, config.NoJobs = "127.0.0.1:0", true
	if h.server, err = app.Start(ctx, config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, h.server.Close()) }()
	if h.agents, err = connectShop(ctx, h.server); err != nil {
		return err
	}
	for daysAgo := historyDays; daysAgo > 0; daysAgo-- {
		if err := h.playDay(ctx, daysAgo); err != nil {
			return err
		}
	}
	if err := h.placeHold(ctx); err != nil {
		return err
	}
	return h.addEvidence(ctx, config.DataDir)
}

func (h *history) placeHold(ctx context.Context) error {
	officer, err := h.signedIn(ctx, "compliance")
	if err == nil {
		_, err = h.server.Store.Purge.PlaceHold(ctx, officer, retention.Scope{Matter: "Disputed refund", RecordIDs: []string{disputedCustomer}})
	}
	return err
}

func (h *history) playDay(ctx context.Context, daysAgo int) error {
	count := 6 + h.IntN(4) + (historyDays-daysAgo)/7
	if weekday := time.Now().AddDate(0, 0, -daysAgo).Weekday(); weekday == time.Saturday || weekday == time.Sunday {
		count /= 2
	}
	episodes := make([]episode, count)
	for i := range episodes {
		episodes[i] = h.next()
	}
	switch {
	case daysAgo == 5:
		episodes[0] = h.runaway()
	case daysAgo == 11:
		episodes[0] = h.newBankAccount()
	case daysAgo%4 == 0:
		episodes[0] = h.plantedRefund()
	}
	for i, e := range episodes {
		// The last five hours of each day stay free, so that even a request that expires ends in the past.
		start := time.Duration(daysAgo)*day - time.Duration(i)*19*time.Hour/time.Duration(count)
		if err := h.travel(ctx, min(start, h.ago)); err != nil {
			return err
		}
		if err := e.play(ctx, h.agents[e.agent], func(r client.Request) (bool, error) { return h.review(ctx, r, e) }); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) travel(ctx context.Context, ago time.Duration) error {
	h.ago = max(ago, 0)
	return dbclock.Set(ctx, h.clock, -h.ago)
}

func (h *history) pass(ctx context.Context, d time.Duration) error { return h.travel(ctx, h.ago-d) }
