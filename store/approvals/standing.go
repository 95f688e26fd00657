package approvals

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// OpenOfSubject is the last request for each SubjectKey that is pending, or approved and unclaimed.
var OpenOfSubject = writer.Table[keyring.Tag, approval.Request]{Scan: scanRequest[keyring.Tag], Select: `SELECT key, state
	FROM unnest($1::uuid[]) key, LATERAL (SELECT state FROM requests WHERE subject_key = key
		AND claimed_at IS NULL AND (status = 'pending' OR decision = 'approved') ORDER BY idx DESC LIMIT 1) latest`}

// FindStanding returns the id of a request whose standing approval covers a call, as last committed, or "".
func (s *Store) FindStanding(
	ctx context.Context, set *writer.Settings, key keyring.Tag, session sessions.State, call approval.Likeness, except []string,
) (string, error) {
	states, err := s.db.Q.StandingInSession(ctx, key)
	if err != nil {
		return "", fmt.Errorf("read the session's standing approvals: %w", err)
	}
	standing, err := DecodeAll(states)
	for _, r := range standing {
		// The query has looked at the time, and the lock will again.
		if !r.Covers(call) || !r.StandsIn(session.Taint, session.ResetAt, time.Time{}) || slices.Contains(except, r.ID) {
			continue
		}
		// A sign-in can take a group away, and with it a role, without any change to the settings.
		approvers, err := approversOf(ctx, s.db.Q, set, r)
		if err != nil || r.Undermined(set.Policy, approvers) == "" {
			return r.ID, err
		}
	}
	return "", err
}

func approversOf(ctx context.Context, q *db.Queries, set *writer.Settings, requests ...approval.Request) ([]identity.Person, error) {
	var ids []string
	for _, r := range requests {
		ids = append(ids, r.Reviewers()...)
	}
	if len(ids) == 0 {
		return nil, nil
	}
	rows, err := q.PeopleByID(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read the approvers: %w", err)
	}
	approvers := make([]identity.Person, len(rows))
	for i, row := range rows {
		approvers[i] = people.Of(row).Under(set.Grants)
	}
	return approvers, nil
}

// UseStanding counts a call against the standing approval of a request that the op has read.
func (s *Store) UseStanding(tx *writer.Tx, id string) {
	ByID.In(tx)[id] = approval.UseStanding(ByID.In(tx)[id])
	if changed := s.changes.In(tx); !slices.Contains(changed.ids, id) {
		changed.ids = append(changed.ids, id)
	}
}

func saveStanding(ctx context.Context, tx *writer.Tx, r approval.Request) {
	switch {
	case r.Stands(tx.Now):
		_ = tx.Later.SetStanding(ctx, r.ID, &r.Standing.Until.Time)
	case r.Standing != nil:
		_ = tx.Later.SetStanding(ctx, r.ID, nil)
	}
}

// RevokeStanding ends a standing approval. Doing so again gives the same answer.
func (s *Store) RevokeStanding(ctx context.Context, by identity.Person, id, comment string) (approval.Request, error) {
	return s.changeAs(ctx, by, id, "revoke", func(tx requestTx, r approval.Request, by identity.Person) (approval.Request, error) {
		if r.Standing != nil && r.Standing.Ended && r.MayTakeBack(by) {
			return r, nil
		}
		return approval.EndStanding(r, &by, MaskComment(tx.Tx, comment), tx.Now)
	})
}

// readStanding returns the requests whose standing approval has time and uses left, newest first, with their approvers.
func readStanding(ctx context.Context, q *db.Queries, set *writer.Settings) (all []approval.Request, approvers []identity.Person, err error) {
	states, err := q.StandingRequests(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("read the standing approvals: %w", err)
	}
	if all, err = DecodeAll(states); err != nil {
		return nil, nil, err
	}
	approvers, err = approversOf(ctx, q, set, all...)
	return all, approvers, err
}

// endUndermined ends the standing approvals whose rules or approvers a change has taken away, so that undoing it does not bring them back.
func (s *Store) endUndermined(ctx context.Context, tx *writer.SQLTx) error {
	standing, approvers, err := readStanding(ctx, tx.Q, tx.Settings)
	inTx := ByID.In(tx.Tx)
	for _, r := range standing {
		why := r.Undermined(tx.Settings.Policy, approvers)
		if tx.Settings.Deactivated[r.Action.Holder] {
			why = "The person whose agent it was given to has been deactivated."
		}
		if why == "" {
			continue
		}
		if _, read := inTx[r.ID]; !read {
			inTx[r.ID] = r
		}
		if ended, err := approval.EndStanding(inTx[r.ID], nil, why, tx.Now); err == nil {
			s.Put(tx.Tx, ended, identity.System())
		}
	}
	return err
}

// StandingApprovals returns those in force that a person may see, newest first.
func (s *Store) StandingApprovals(ctx context.Context, viewer identity.Person) (inForce []approval.Request, err error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	standing, approvers, err := readStanding(ctx, s.db.Q, set)
	for _, r := range standing {
		if r = WithPresentOwner(set, r); !r.VisibleTo(viewer) || r.Undermined(set.Policy, approvers) != "" {
			continue
		}
		session, err := s.sessions.Read(ctx, s.sessions.Key(r.Action.AgentID, r.Action.SessionID))
		if err != nil {
			return nil, err
		}
		if r.StandsIn(session.Taint, session.ResetAt, time.Time{}) {
			inForce = append(inForce, r)
		}
	}
	return inForce, err
}
