package jobs

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store"
	"github.com/countersign-desk/countersign/store/delivery"
)

// callbackCourier tells an agent of each of its requests that ends.
type callbackCourier struct {
	store *store.Store
	hook  *sink.Hook
	agent string
}

func (c callbackCourier) round(ctx context.Context, at delivery.Position, d *delivery.Round) error {
	if at.Halted != "" || at.NextIdx >= at.Size {
		return nil
	}
	endings, next, err := c.store.Delivery.EndingsOf(ctx, c.agent, at.NextIdx, at.Size)
	if err != nil {
		return err
	}
	for _, e := range endings {
		data, err := json.Marshal(map[string]any{
			"request_id": e.RequestID, "session_id": e.SessionID, "event": e.Event, "signature": e.Signature,
		}, json.Deterministic(true))
		if err != nil {
			return fmt.Errorf("encode the callback for %s: %w", e.RequestID, err)
		}
		d.Next = e.Index
		switch d.Fail(c.hook.Post(ctx, "ended_"+e.RequestID, "countersign.request.ended", data)); {
		case d.Failure == nil:
			d.Delivered, d.Refusal = true, ""
		case d.Failure.Verdict == sink.Refuse:
			d.Refusal, d.Failure = d.Failure.Reason, nil
			d.SetAside = append(d.SetAside, sink.Refusal{Index: e.Index, Reason: d.Refusal})
		default:
			return nil
		}
	}
	d.Next = next
	return nil
}
