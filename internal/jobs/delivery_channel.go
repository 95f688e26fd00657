package jobs

import (
	"context"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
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
	retry     *delivery.Position
	told      map[string]bool
	postponed bool // a full mailbox may hold up the channel once
	toldHalt  bool
}

func (c *channelCourier) round(ctx context.Context, at delivery.Position, d *delivery.Round) error {
	switch {
	case c.retry == nil && at.DeliveredAt != nil && at.Now.Sub(*at.DeliveredAt) < sink.MessageGap:
		return nil
	case c.retry == nil:
		c.told, c.postponed = map[string]bool{}, false
	case c.postponed && at.Now.Sub(c.retry.Now) < sink.MessageGap:
		return nil
	case len(c.told) > 0:
		at = *c.retry
	}
	news, err := c.store.Delivery.NewsAt(ctx, at)
	if err != nil {
		return err
	}
	notices := noticesOf(news, c.lease, c.publicURL)
	if at.Halted != "" && !c.toldHalt && c.lease.Alerts {
		// A halted ledger can record no alert, so this one is sent without a record.
		people, err := c.store.Delivery.PeopleWithRoles(ctx)
		if err != nil {
			return err
		}
		notices = append(notices, alertNotice("halted", "The ledger is halted, and nothing can be recorded", c.publicURL+"/", people))
	}
	if c.send(ctx, messagesOf(notices, c.lease, c.publicURL), d); d.Failure != nil {
		c.retry = &at
		return nil
	}
	c.retry, c.toldHalt = nil, at.Halted != ""
	d.Next, d.RemindedThrough = news.To, news.RemindedThrough
	return nil
}

func (c *channelCourier) send(ctx context.Context, messages []sink.Message, d *delivery.Round) {
	var refused []delivery.SetAside
	for _, m := range messages {
		if c.told[m.To] {
			continue
		}
		err := c.channel.Notify(ctx, m)
		if err == nil {
			c.told[m.To], d.Delivered = true, true
			continue
		}
		switch f := sink.FailureOf(err); {
		case f.Verdict == sink.Postpone && !c.postponed:
			d.Failure = f // the others go first
		case f.Verdict == sink.Postpone:
			c.setAside(d, refusal(m, f))
		case f.Verdict == sink.Refuse && m.To != "":
			refused = append(refused, refusal(m, f))
		default:
			if f.Verdict == sink.Refuse {
				f.Verdict = sink.Pause // every message has the same form, so the next would be refused too
			}
			f.RetryAfter = max(f.RetryAfter, time.Second) // Slack's limit
			d.Failure = f
			return
		}
	}
	if len(refused) > 0 && len(refused) == len(messages) {
		// A relay that will not relay for us says so of each recipient. The mail waits until it takes someone's.
		d.Failure = &sink.Failure{Verdict: sink.Pause, Reason: "Every recipient was refused, first " + refused[0].Recipient + ". " + refused[0].Reason}
		return
	}
	if c.setAside(d, refused...); d.Failure != nil {
		c.postponed = true
	}
}

func refusal(m sink.Message, f *sink.Failure) delivery.SetAside {
	return delivery.SetAside{Idx: delivery.NoEntry, Recipient: m.To, Reason: f.Reason}
}

func (c *channelCourier) setAside(d *delivery.Round, refused ...delivery.SetAside) {
	for _, r := range refused {
		c.told[r.Recipient] = true
	}
	d.SetAside = append(d.SetAside, refused...)
}
