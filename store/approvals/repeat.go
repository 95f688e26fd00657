package approvals

import (
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/writer"
)

// InputTag binds an approval to an input, masked values and all, without revealing them.
func (s *Store) InputTag(canonical []byte) keyring.Tag {
	return s.writer.DigestKey().Tag("input", canonical)
}

// SubjectKey is equal for the same input in the same session, whoever it is asked for and whatever the rules.
func (s *Store) SubjectKey(a approval.Action) keyring.Tag {
	return s.writer.DigestKey().Tag("subject", []byte(a.AgentID), []byte(a.SessionID), []byte(a.Hook), a.Asked[:])
}

// Overtake notes on a request from OpenOfSubject, if it can still lead to a run, that its action has been let by without it.
func (s *Store) Overtake(tx *writer.Tx, open approval.Request) {
	if latest, read := ByID.In(tx)[open.ID]; read {
		open = latest
	}
	if open.Joinable(tx.Now) {
		open.Overtaken = canon.At(tx.Now)
		s.keep(tx, open)
	}
}

// noteForRepeats lets the later ops of a commit find r as they would in the database.
func (s *Store) noteForRepeats(tx *writer.Tx, r approval.Request) {
	note := func(latest map[keyring.Tag]approval.Request, key keyring.Tag) {
		if r.Index >= latest[key].Index {
			latest[key] = r
		}
	}
	subject := s.SubjectKey(r.Action)
	note(LatestOfAction.In(tx), r.Action.Key)
	note(OpenOfSubject.In(tx), subject)
	if r.EscalatedTo != "" {
		note(EscalatedOfSubject.In(tx), subject)
	}
	if r.Refused() || r.AppealOf != "" && r.Decision == approval.Approved {
		note(RefusalOfSubject.In(tx), subject)
	}
}
