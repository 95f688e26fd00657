package approvals

import (
	"context"
	"slices"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/writer"
)

// AdoptEarlier gives the first release's requests that have yet to expire what today's rules go by: a subject key,
// the makers within requested_by, and a person's escalation. A migration cannot, since that takes the server's keys.
func (s *Store) AdoptEarlier(ctx context.Context) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		earlier, err := s.load(ctx, tx, `subject_key IS NULL AND expires_at > $1 AND kind = 'action'`, tx.Now)
		for _, r := range earlier {
			r.Makers = slices.Sorted(slices.Values(list.Union(r.Makers, identity.HandlesIn(r.Action.RequestedBy)...)))
			for _, step := range r.History {
				if step.What == approval.Escalated && step.By != nil {
					r.EscalatedTo = step.Role
				}
			}
			s.keep(tx.Tx, r)
		}
		return err
	})
}
