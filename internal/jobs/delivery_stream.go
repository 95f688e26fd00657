package jobs

import (
	"context"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/delivery"
)

// checkpointGap keeps checkpoints from doubling the traffic of a ledger that grows slowly.
const checkpointGap = 3 * time.Second

// streamCourier sends every entry, and after them the checkpoints that cover them.
type streamCourier struct {
	store  *store.Store
	stream *sink.Stream

	// goal is the head that we are working towards. It stays put until it is reached,
	// so a retry has the same batches, and a backlog cannot put off checkpoints for ever.
	goal       sink.Item
	lastSent   string
	lastSentAt time.Time
}

func (c *streamCourier) round(ctx context.Context, at delivery.Position, d *delivery.Round) error {
	if at.Halted != "" {
		return nil // the head cannot be trusted
	}
	if at.NextIdx >= c.goal.Index || at.Size < c.goal.Index {
		c.goal = sink.CheckpointItem(at.Size, string(at.Checkpoint))
	}
	if at.NextIdx < c.goal.Index {
		if err := c.sendEntries(ctx, d); err != nil || d.Failure != nil {
			return err
		}
	}
	if d.Next < c.goal.Index || c.goal.Text == c.lastSent || time.Since(c.lastSentAt) < checkpointGap {
		return nil
	}
	if d.Fail(c.stream.Send(ctx, c.goal)); d.Failure == nil {
		d.Delivered, d.Refusal = true, ""
		c.lastSent, c.lastSentAt = c.goal.Text, time.Now()
	}
	return nil
}

func (c *streamCourier) sendEntries(ctx context.Context, d *delivery.Round) error {
	items, next, err := c.store.Delivery.StreamPage(ctx, d.From, c.goal.Index)
	if err != nil {
		return err
	}
	done, refused, err := c.stream.Deliver(ctx, items, c.goal)
	d.Fail(err)
	d.Next, d.Delivered = next, done > 0
	if done < len(items) {
		d.Next = items[done].Index
	}
	if d.SetAside = refused; refused != nil && refused[len(refused)-1].Index == items[done-1].Index {
		d.Refusal = refused[len(refused)-1].Reason
	}
	return nil
}
