package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store/delivery"
)

// courier is what differs between a stream, a channel and a callback.
type courier interface {
	// round sends some of what is due from at on, and says in d how far it got.
	// A receiver's fault goes into d.Failure; the error is for ours.
	round(ctx context.Context, at delivery.Position, d *delivery.Round) error
}

// idleWake is how often a destination looks for what falls due with time alone: checkpoints and reminders.
const idleWake = time.Second

// deliver sends to one destination for as long as the lease is good. The cursor,
// the retries and the health of every kind of destination are kept here.
// No transaction is open and no connection held while a receiver is being waited for.
func (r *runner) deliver(ctx context.Context, lease delivery.Lease) error {
	c, linger, err := r.courierFor(ctx, lease)
	if err != nil {
		return err
	}
	for failures := 0; ctx.Err() == nil; {
		at, d, err := r.takeRound(ctx, lease, c)
		if errors.Is(err, delivery.ErrLeaseLost) {
			return nil
		} else if err != nil {
			return err
		}
		if d.Delivered {
			failures = 0
		}
		switch {
		case d.Failure != nil && d.Failure.Verdict == sink.Disable:
			return nil
		case d.Failure != nil:
			if failures++; failures == 1 {
				r.Log.Warn("a delivery failed", "to", lease.CursorName, "reason", d.Failure.Reason)
			}
			sleep.For(ctx, d.Failure.Delay(failures))
		case d.Next == d.From || d.Next >= at.Size:
			waiting, cancel := context.WithTimeout(ctx, idleWake)
			_, _ = r.store.Writer.AwaitSize(waiting, at.Size+1) // the timeout is as good as an answer
			cancel()
			sleep.For(ctx, linger)
		}
	}
	return nil
}

func (r *runner) takeRound(ctx context.Context, lease delivery.Lease, c courier) (at delivery.Position, d delivery.Round, err error) {
	if at, err = r.store.Delivery.PositionOf(ctx, lease); err != nil {
		return at, d, err
	}
	d = delivery.Round{From: at.NextIdx, Next: at.NextIdx}
	if err = c.round(ctx, at, &d); err != nil {
		return at, d, err
	}
	if ctx.Err() != nil {
		d.Failure = nil // we hung up, which is not the receiver's fault
	}
	if d.Idle() {
		return at, d, nil
	}
	// What was delivered is noted even at shutdown, so that it is not sent again.
	noting, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	return at, d, r.store.Delivery.NoteRound(noting, lease, d)
}

// courierFor also says how long to let a busy ledger grow between rounds.
func (r *runner) courierFor(ctx context.Context, lease delivery.Lease) (c courier, linger time.Duration, err error) {
	config, err := r.store.Delivery.DestinationConfig(ctx, lease.ID)
	if err != nil {
		return nil, 0, err
	}
	switch lease.Purpose {
	case delivery.ForStream:
		stream, err := sink.NewStream(config)
		return &streamCourier{store: r.store, stream: stream}, 200 * time.Millisecond, err
	case delivery.ForChannel:
		channel, err := sink.NewChannel(config)
		if err != nil {
			return nil, 0, err
		}
		c := &channelCourier{store: r.store, channel: channel, lease: lease, publicURL: r.PublicURL}
		return c, 500 * time.Millisecond, c.loadOwed(ctx)
	default:
		hook, err := sink.NewHook(config)
		return callbackCourier{r.store, hook, lease.Name}, 300 * time.Millisecond, err
	}
}
