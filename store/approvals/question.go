package approvals

import (
	"context"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
)

// NoteTold notes that r is on its way to the holder of key, which matters if it asks that agent a question.
func (s *Store) NoteTold(ctx context.Context, key identity.Key, r *approval.Request) {
	if r.IsSentBack() && r.AskedWith(key) {
		_ = s.db.Q.NoteQuestionTold(ctx, r.Index) // or the agent is told once more
	}
}

// IsUntold reports whether the agent has yet to be given the question that r was sent back with.
func (s *Store) IsUntold(ctx context.Context, r approval.Request) (bool, error) {
	if !r.IsSentBack() {
		return false, nil
	}
	return s.db.Q.QuestionUntold(ctx, r.Index)
}
