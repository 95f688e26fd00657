package store

import (
	"context"
	"errors"

	"github.com/countersign-desk/countersign/store/delivery"
	"github.com/countersign-desk/countersign/store/integrity"
	"github.com/countersign-desk/countersign/store/writer"
)

// Vitals is what monitoring watches in the database.
type Vitals struct {
	Head      writer.Head
	Pending   int64
	LastCheck *integrity.Check
	Streams   []delivery.Destination
}

// Vitals reads them now.
func (s *Store) Vitals(ctx context.Context) (v Vitals, err error) {
	if v.Head, err = s.Writer.Head(ctx); err != nil {
		return v, err
	}
	var errs [3]error
	v.Pending, errs[0] = s.DB.Q.PendingOfAgents(ctx)
	v.LastCheck, errs[1] = s.Integrity.LastCheck(ctx)
	v.Streams, errs[2] = s.Delivery.Destinations(ctx, delivery.ForStream)
	return v, errors.Join(errs[:]...)
}
