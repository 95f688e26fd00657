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

const inForce = `standing_until > (SELECT db_now())`

// FindStanding returns the id of a request whose standing approval covers a call, as last committed, or "".
func (s *Store) FindStanding(
	ctx context.Context, set *writer.Settings, key keyring.Tag, session sessions.State, call approval.Likeness, except []string,
) (string, error) {
	standing, err := s.readTrusted(ctx, s.db.Quick, inForce+` AND session_key = $1 ORDER BY idx`, key)
	for _, r := range standing {
		// The query has looked at the time, and the lock will again.
		if !r.Covers(call) || !r.StandsIn(session.Taint, session.ResetAt, time.Time{}) || slices.Contains(except, r.ID) {
			continue
		}
		// A sign-in can take a group away, and with it a role, without any change to the settings.
		approvers, err := s.approversOf(ctx, s.db.Q, set, r)
		if err != nil || r.Undermined(set.Policy, approvers) == "" {
			return r.ID, err
		}
	}
	return "", err
}

func (s *Store) approversOf(ctx context.Context, q *db.Queries, set *writer.Settings, requests ...approval.Request) ([]identity.Person, error) {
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
	var approvers []identity.Person
	for _, row := range rows {
		if people.Check(s.writer, row) == nil {
			approvers = append(approvers, set.WithRoles(people.Of(row)))
		}
	}
	return approvers, nil
}

// UseStanding counts a call against the standing approval of a request that the op has read.
func (s *Store) UseStanding(tx *writer.Tx, id string) {
	s.keep(tx, approval.UseStanding(ByID.In(tx)[id]))
}

func saveStanding(ctx context.Context, tx *writer.Tx, r approval.Request) {
	if r.Standing == nil {
		return
	}
	var until *time.Time
	if r.Stands(tx.Now) {
		until = &r.Standing.Until.Time
	}
	_ = tx.Later.SetStanding(ctx, db.SetStandingParams{ID: r.ID, Until: until, Used: int32(r.Standing.Used), Now: tx.Now}) //nolint:gosec // a rule allows at most 10,000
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
func (s *Store) readStanding(ctx context.Context, conn db.DBTX, set *writer.Settings) (all []approval.Request, approvers []identity.Person, err error) {
	if all, err = s.readTrusted(ctx, conn, inForce+` ORDER BY idx DESC`); err != nil {
		return nil, nil, err
	}
	approvers, err = s.approversOf(ctx, db.New(conn), set, all...)
	return all, approvers, err
}

// endUndermined ends the standing approvals whose rules or approvers a change has taken away, so that undoing it does not bring them back.
func (s *Store) endUndermined(ctx context.Context, tx *writer.SQLTx) error {
	standing, approvers, err := s.readStanding(ctx, tx.Conn, tx.Settings)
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
func (s *Store) StandingApprovals(ctx context.Context, viewer identity.Person) (shown []approval.Request, err error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	standing, approvers, err := s.readStanding(ctx, s.db.Quick, set)
	for _, r := range standing {
		if r = WithPresentOwner(set, r); !r.VisibleTo(viewer) {
			continue
		}
		holds, err := s.holds(ctx, set, r, approvers)
		if err != nil {
			return nil, err
		}
		if holds {
			shown = append(shown, r)
		}
	}
	return shown, err
}

// StandsNow reports whether the request has a standing approval in force.
func (s *Store) StandsNow(ctx context.Context, r approval.Request, now time.Time) (bool, error) {
	if !r.Stands(now) {
		return false, nil
	}
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return false, err
	}
	approvers, err := s.approversOf(ctx, s.db.Q, set, r)
	if err != nil {
		return false, err
	}
	return s.holds(ctx, set, r, approvers)
}

// holds reports whether a standing approval that has time left is borne out by its session, rules and approvers.
func (s *Store) holds(ctx context.Context, set *writer.Settings, r approval.Request, approvers []identity.Person) (bool, error) {
	session, err := s.sessions.Read(ctx, s.sessions.Key(r.Action.AgentID, r.Action.SessionID))
	return r.StandsIn(session.Taint, session.ResetAt, time.Time{}) && r.Undermined(set.Policy, approvers) == "", err
}
