package jobs

import (
	"context"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/internal/sleep"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/delivery"
)

// channelCourier tells people what needs them. The first news goes at once; what
// comes within sink.MessageGap of a message waits, and goes together in the next.
type channelCourier struct {
	store     *store.Store
	channel   sink.Channel
	lease     delivery.Lease
	publicURL string

	// A round that failed is retried with the same stretch of news, without those who have heard it.
	retry    *delivery.Position
	told     map[string]bool
	toldHalt bool
	owed     map[string]*mailbox // by address
}

func (c *channelCourier) round(ctx context.Context, at delivery.Position, d *delivery.Round) error {
	if err := c.sendNews(ctx, at, d); err != nil || d.Delivered || d.Failure != nil || d.Mailboxes != nil {
		return err
	}
	return c.catchUp(ctx, at, d)
}

func (c *channelCourier) sendNews(ctx context.Context, at delivery.Position, d *delivery.Round) error {
	switch {
	case c.retry == nil && at.DeliveredAt != nil && at.Now.Sub(*at.DeliveredAt) < sink.MessageGap:
		return nil
	case c.retry == nil:
		c.told = map[string]bool{}
	case len(c.told) > 0:
		at = *c.retry
	}
	news, messages, err := c.compose(ctx, at, !c.toldHalt)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if c.told[m.To] || c.owed[m.To] != nil {
			continue
		}
		box := &mailbox{Mailbox: delivery.Mailbox{Address: m.To, OwedFrom: &news.From, RemindedThrough: at.RemindedThrough}}
		if c.send(ctx, m, box, at.Now, d) {
			c.told[m.To] = true
		} else if d.Failure != nil {
			c.retry = &at
			return nil
		}
	}
	c.retry, c.toldHalt = nil, at.Halted != ""
	d.Next, d.RemindedThrough = news.To, news.RemindedThrough
	return nil
}

// compose returns the messages for the news from at on.
func (c *channelCourier) compose(ctx context.Context, at delivery.Position, withHalt bool) (delivery.News, []sink.Message, error) {
	news, err := c.store.Delivery.NewsAt(ctx, at)
	if err != nil {
		return news, nil, err
	}
	notices := noticesOf(news, c.lease, c.publicURL)
	if at.Halted != "" && withHalt && c.lease.Alerts {
		// A halted ledger can record no alert, so this one is sent without a record.
		people, err := c.store.Delivery.PeopleWithRoles(ctx)
		if err != nil {
			return news, nil, err
		}
		notices = append(notices, alertNotice("halted", "The ledger is halted, and nothing can be recorded", c.publicURL+"/", people))
	}
	return news, messagesOf(notices, c.lease, c.publicURL), nil
}

// send reports whether m arrived. If its mailbox refuses it, box is owed it; any other failure is the channel's.
func (c *channelCourier) send(ctx context.Context, m sink.Message, box *mailbox, now time.Time, d *delivery.Round) bool {
	err := c.notify(ctx, m)
	if err == nil {
		if d.Delivered = true; m.To != "" {
			d.Reached = append(d.Reached, m.To)
		}
		return true
	}
	f := sink.FailureOf(err)
	f.RetryAfter = max(f.RetryAfter, time.Second) // Slack's limit
	if m.To != "" && (f.Verdict == sink.Postpone || f.Verdict == sink.Refuse) {
		c.owe(box, f, now, d)
		return false
	}
	if f.Verdict == sink.Refuse {
		f.Verdict = sink.Pause // it was refused for its form, so the next would be refused too
	}
	d.Failure = f
	return false
}

// notify sends m. If a room refuses it, it goes again without the names that agents chose, so that none of those can silence the room.
func (c *channelCourier) notify(ctx context.Context, m sink.Message) error {
	err := c.channel.Notify(ctx, m)
	if err == nil || m.To != "" || sink.FailureOf(err).Verdict != sink.Refuse {
		return err
	}
	m.Notices = slices.Clone(m.Notices)
	for i, n := range m.Notices {
		if n.Agent != "" {
			m.Notices[i].Title = "(name left out)"
		}
	}
	if !sleep.For(ctx, time.Second) { // Slack's limit
		return err
	}
	return c.channel.Notify(ctx, m)
}
