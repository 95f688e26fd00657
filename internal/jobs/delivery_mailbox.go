package jobs

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/delivery"
)

// mailbox is a recipient that has fallen behind its channel. No mail is stored for it: each retry is
// written afresh from its own place in the ledger, so it leaves out what has been dealt with meanwhile.
// A relay that refuses everyone is just many of these.
type mailbox struct {
	delivery.Mailbox
	failures int
	due      time.Time
}

func (c *channelCourier) loadOwed(ctx context.Context) error {
	owed, err := c.store.Delivery.OwedMailboxes(ctx, c.lease)
	c.owed = map[string]*mailbox{}
	for _, m := range owed {
		c.owed[m.Address] = &mailbox{Mailbox: m}
	}
	return err
}

func (c *channelCourier) owe(box *mailbox, refusal *sink.Failure, now time.Time, d *delivery.Round) {
	box.failures++
	box.due, c.owed[box.Address] = now.Add(refusal.Delay(box.failures)), box
	noted := box.Mailbox
	noted.Refusal = refusal
	d.Mailboxes, d.Refusal = append(d.Mailboxes, noted), "Mail to "+box.Address+" did not arrive. "+refusal.Reason
}

// catchUp sends each mailbox that is due the news that the channel has passed.
func (c *channelCourier) catchUp(ctx context.Context, at delivery.Position, d *delivery.Round) (err error) {
	var (
		from     delivery.Position
		news     delivery.News
		messages []sink.Message
	)
	for _, address := range slices.Sorted(maps.Keys(c.owed)) {
		box := c.owed[address]
		if box.due.After(at.Now) {
			continue
		}
		if from.Now.IsZero() || from.NextIdx != *box.OwedFrom || !from.RemindedThrough.Equal(box.RemindedThrough) {
			from = at
			from.NextIdx, from.Size, from.RemindedThrough = *box.OwedFrom, d.Next, box.RemindedThrough
			if news, messages, err = c.compose(ctx, from, true); err != nil {
				return err
			}
		}
		i := slices.IndexFunc(messages, func(m sink.Message) bool { return m.To == address })
		if i < 0 || c.send(ctx, messages[i], box, at.Now, d) {
			c.advance(box, news, d)
		} else if d.Failure != nil {
			break
		}
	}
	return nil
}

// advance moves a mailbox past news, and gives it back to the channel once it has come as far.
func (c *channelCourier) advance(box *mailbox, news delivery.News, d *delivery.Round) {
	if news.To < d.Next {
		box.OwedFrom = &news.To
		d.Reached = slices.DeleteFunc(d.Reached, func(address string) bool { return address == box.Address }) // or its place would be forgotten
	} else {
		box.OwedFrom = nil
		delete(c.owed, box.Address)
	}
	d.Mailboxes = append(d.Mailboxes, box.Mailbox)
}
