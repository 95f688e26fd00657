package approvals

import (
	"context"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// Nonces returns those of a person's passkeys.
func (s *Store) Nonces(personID string) passkey.Nonces {
	return passkey.Nonces{Key: s.writer.DigestKey(), PersonID: personID}
}

// Prompt returns what by's passkey must sign for a decision, or why that would be refused even then. It changes nothing.
func (s *Store) Prompt(ctx context.Context, by identity.Person, id string, d Decision, origin string) (passkey.Prompt, error) {
	r, now, err := s.RequestForPerson(ctx, by, id)
	if err != nil {
		return passkey.Prompt{}, err
	}
	if len(d.Edits) > 0 {
		edited, err := s.PreviewEdits(ctx, by, id, d.Edits)
		if err != nil {
			return passkey.Prompt{}, err
		} else if edited != nil {
			d.Amendment = &edited.amendment
		}
	}
	statement, err := approval.ToSign(r, by, d.Ballot, now)
	if err != nil {
		return passkey.Prompt{}, err
	}
	return statement.Prompt(origin, s.Nonces(by.ID).New(now), by.Passkeys), nil
}

// cast is approval.Decide for a ballot whose nonce, if it has one, must be ours and recent.
func (s *Store) cast(r approval.Request, by identity.Person, b approval.Ballot, now time.Time) (approval.Request, error) {
	next, err := approval.Decide(r, by, b, now)
	if err == nil && b.Passkey != nil {
		err = s.Nonces(by.ID).Check(b.Passkey.Nonce, now)
	}
	return next, err
}
