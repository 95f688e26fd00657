package approvals

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// ProposeWithKey opens a request for the admins, however few they are. Whoever made the key cannot decide it.
// A key has one proposal at a time: the same one again returns its request, and another takes its place.
func ProposeWithKey[P any](ctx context.Context, s *Store, key identity.Key, c Control[P], p Proposal[P]) (r approval.Request, err error) {
	named := approval.Maker{Part: approval.PartProposer, Name: fmt.Sprintf("The key %s of %s", key.ID, key.Agent)}
	by := proposer{source: key.Actor(identity.ActorAgent), makers: append(sessions.KeyCreator(key), sessions.Maker{Maker: named, Handle: key.ID})}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		asked, askErr := c.ask(ctx, tx, p)
		pending, pendingErr := s.pendingProposals(ctx, tx)
		if err := cmp.Or(tx.CheckKey(key), askErr, pendingErr); err != nil {
			return err
		}
		asked.KeyID, asked.rule.Reason = key.ID, "A key proposed this change, so an admin who did not make that key must agree."
		for _, r = range pending {
			switch {
			case r.Control.KeyID != key.ID:
			case bytes.Equal(r.Control.Payload, asked.Payload):
				return nil
			default:
				s.Put(tx.Tx, approval.Void(r, approval.ErrReplaced, tx.Now), by.source)
			}
		}
		r, err = s.openControl(ctx, tx, by, p.Shown, asked)
		return err
	})
	return r, err
}
