package demo

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/app"
	"github.com/countersign-desk/countersign/internal/sleep"
)

const (
	recordedAgent = "recorded-agent"

	pace        = 20 * time.Second
	maxEpisodes = 12 // under way at once, so that an unattended desk does not fill up
)

// crew is the agents that work while the demo runs. They use the HTTP API like any other.
type crew struct {
	ctx      context.Context
	cancel   context.CancelFunc
	server   *app.App
	working  sync.WaitGroup
	episodes atomic.Int32
}

func newCrew(ctx context.Context, server *app.App) *crew {
	ctx, cancel := context.WithCancel(ctx)
	return &crew{ctx: ctx, cancel: cancel, server: server}
}

func (c *crew) stop() {
	c.cancel()
	c.working.Wait()
}

func (c *crew) background(work func() error) {
	c.working.Go(func() {
		if err := work(); err != nil && c.ctx.Err() == nil {
			slog.Warn("a demo agent gave up", "error", err)
		}
	})
}

// simulate returns once a first few requests are waiting, and keeps more coming.
func (c *crew) simulate() error {
	agents, err := connectShop(c.ctx, c.server)
	if err != nil {
		return err
	}
	s := shop{rand.New(rand.NewPCG(rand.Uint64(), 0))}
	for _, e := range []episode{s.insistence(), s.cancellation(), s.refund(), s.newAddress(), s.plantedRefund(), s.payment(), s.refund(), s.newBankAccount()} {
		c.begin(e, agents[e.agent])
	}
	c.working.Go(func() {
		for sleep.For(c.ctx, pace) {
			if e := s.next(); c.episodes.Load() < maxEpisodes {
				c.begin(e, agents[e.agent])
			}
		}
	})
	return nil
}

// begin returns when the episode has ended or waits for a person.
func (c *crew) begin(e episode, agent *client.Client) {
	settled := make(chan struct{})
	settle := sync.OnceFunc(func() { close(settled) })
	c.episodes.Add(1)
	c.background(func() error {
		defer c.episodes.Add(-1)
		defer settle()
		return e.play(c.ctx, agent, func(client.Request) (bool, error) {
			settle()
			return true, nil
		})
	})
	<-settled
}

// replay sends every call without waiting for people. An approved call is claimed and gives its recorded result.
func (c *crew) replay(calls []RecordedCall) error {
	agent, err := connect(c.ctx, c.server, recordedAgent)
	if err != nil {
		return err
	}
	for i, call := range calls {
		s := call.step()
		answer, err := agent.Ask(c.ctx, s.call)
		finish := func() error {
			_, err := s.finish(c.ctx, agent, answer)
			return err
		}
		if err == nil && answer.Request == nil {
			err = finish()
		} else if err == nil {
			c.background(finish)
		}
		if err != nil {
			return fmt.Errorf("send call %d: %w", i+1, err)
		}
	}
	return nil
}
