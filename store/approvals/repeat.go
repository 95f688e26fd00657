package approvals

import (
	"github.com/countersign-desk/countersign/internal/approval"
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

// noteForRepeats lets the later ops of a commit find r as they would in the database.
func (s *Store) noteForRepeats(tx *writer.Tx, r approval.Request) {
	if latest := LatestOfAction.In(tx); r.Index >= latest[r.Action.Key].Index {
		latest[r.Action.Key] = r
	}
	if open := OpenOfSubject.In(tx); len(r.Action.Like.Tags) > 0 && r.Index >= open[s.SubjectKey(r.Action)].Index {
		open[s.SubjectKey(r.Action)] = r
	}
	if escalated := EscalatedOfSubject.In(tx); r.EscalatedTo != "" && r.Index >= escalated[s.SubjectKey(r.Action)].Index {
		escalated[s.SubjectKey(r.Action)] = r
	}
	if r.Decision != approval.Rejected && !r.Revoked && (r.AppealOf == "" || r.Decision != approval.Approved) {
		return
	}
	if refusals, key := RefusalOfSubject.In(tx), s.SubjectKey(r.Action); r.Index >= refusals[key].Index {
		refusals[key] = r
	}
}
