package desk

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

const deskPageSize = 50

// Desk is one page of one of a person's lists.
type Desk struct {
	Requests []approval.Request
	Next     search.DeskCursor // zero on the last page

	Troubles  map[string]Trouble // by request, of those that are pending
	Names     map[string]string  // of the requesters, by address
	RanAnyway []string           // the requests whose action ran without permission

	Waiting, Assigned, Overridable int // whatever the filter
	Now                            time.Time
	Seen                           int64 // the ledger's size, from which arrivals count
	InUse                          bool  // some agent is connected; only known when the page is empty
}

// Desk returns the page of p's list that f selects.
func (s *Store) Desk(ctx context.Context, p identity.Person, f search.DeskFilter) (Desk, error) {
	waiting, assigned := queueOf(p, search.DeskFilter{}), index.TermFilter{AnyOf: index.Prefixed("assigned:", p.ID)}
	wanted, list := historyOf(p, f), s.listHistory
	if f.IsQueue() {
		wanted, list = queueOf(p, f), s.listQueue
	}
	overridable := queueOf(p, search.DeskFilter{View: search.BreakGlass})
	at, err := s.readDesk(ctx, waiting.Terms(), assigned.Terms(), overridable.Terms(), wanted.Terms())
	if err != nil {
		return Desk{}, err
	}
	d := Desk{Now: at.Now, Seen: at.Size, InUse: true, Waiting: at.queued(waiting).Len(), Assigned: at.queued(assigned).Len()}
	d.Overridable = at.queued(overridable).Len()
	if d.Requests, d.Next, err = list(ctx, p, at, wanted, f); err != nil {
		return d, fmt.Errorf("list the requests: %w", err)
	}
	if len(d.Requests) == 0 {
		d.InUse, err = s.db.Q.DeskInUse(ctx)
		return d, err
	}
	if d.RanAnyway, err = s.db.Q.DeskRanAnyway(ctx, database.ColumnOf(d.Requests, func(r *approval.Request) string { return r.ID })); err != nil {
		return d, fmt.Errorf("read what ran without permission: %w", err)
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return d, err
	}
	d.Troubles = map[string]Trouble{}
	for _, r := range d.Requests {
		if r.Status == approval.Pending {
			d.Troubles[r.ID] = troubleOf(set, r, at.Now)
		}
	}
	known, err := s.freshRoster(ctx)
	if err == nil {
		d.Names = known.names
	}
	return d, err
}

// Following returns those of the requests that p may see, as they stand, and the database's time.
func (s *Store) Following(ctx context.Context, p identity.Person, ids []string) ([]approval.Request, time.Time, error) {
	ids = slices.DeleteFunc(ids[:min(len(ids), 2*deskPageSize)], func(id string) bool { return audit.CheckID("", id) != nil })
	states, err := s.db.Q.GetRequests(ctx, ids)
	if err != nil {
		return nil, time.Time{}, fmt.Errorf("read the requests: %w", err)
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return nil, now, err
	}
	found, err := s.standingAt(ctx, states, now)
	return slices.DeleteFunc(found, func(r approval.Request) bool { return !r.VisibleTo(p) }), now, err
}

// deskMoment is the clock, and which requests had some terms then.
type deskMoment struct {
	db.DeskMomentRow
	index.RequestSets
}

func (s *Store) readDesk(ctx context.Context, terms ...[]string) (at deskMoment, err error) {
	if at.DeskMomentRow, err = s.db.Q.DeskMoment(ctx); err != nil {
		return at, fmt.Errorf("read the clock: %w", err)
	}
	at.RequestSets, err = index.ReadRequestSets(ctx, s.db.Q, terms...)
	return at, err
}

func kindsDecidedBy(p identity.Person) (kinds []string) {
	if p.Has(identity.Reviewer) {
		kinds = append(kinds, "action")
	}
	if p.Has(identity.Admin) {
		kinds = append(kinds, "control")
	}
	return kinds
}

func historyOf(p identity.Person, f search.DeskFilter) index.TermFilter {
	wanted := index.TermFilter{AnyOf: ownTerms(p), AllOf: termsOf(f)}.WithOutcome(f.Outcome)
	switch {
	case f.View == search.MadeForMe:
	case p.Has(identity.Compliance):
		wanted.AnyOf = []string{index.TermPending, index.TermEnded}
	default:
		wanted.AnyOf = append(wanted.AnyOf, roleTerms(p)...)
	}
	if f.View == search.DecidedByMe {
		wanted.AllOf = append(wanted.AllOf, "reviewer:"+p.ID)
	}
	return wanted
}

func (s *Store) listHistory(
	ctx context.Context, p identity.Person, at deskMoment, wanted index.TermFilter, f search.DeskFilter,
) (_ []approval.Request, next search.DeskCursor, _ error) {
	matches, err := index.OpenedIn(ctx, s.db.Q, at.Matching(wanted), index.Scan{To: f.After.Index})
	if err != nil {
		return nil, next, err
	}
	found, err := s.requestsAt(ctx, matches.First(true, deskPageSize), at.Now)
	if len(found) > 0 && matches.Len() > deskPageSize {
		next.Index = found[len(found)-1].Index
	}
	// The terms only narrow the search. The rules have the last word.
	return slices.DeleteFunc(found, func(r approval.Request) bool { return !r.VisibleTo(p) }), next, err
}

func termsOf(f search.DeskFilter) []string {
	return slices.Concat(index.Prefixed("agent:", f.AgentID), index.Prefixed("tool:", f.Tool), index.Prefixed("rule:", f.Rule), index.Prefixed("level:", f.Level))
}

// ownTerms finds the requests that p owns.
func ownTerms(p identity.Person) []string {
	terms := []string{"action-maker:" + p.ID, "action-maker:" + identity.Handle(p.Subject)}
	if p.EmailVerified {
		terms = append(terms, "action-maker:"+identity.Handle(p.Email))
	}
	return terms
}

// roleTerms finds the requests that p's roles show them.
func roleTerms(p identity.Person) (terms []string) {
	for _, kind := range kindsDecidedBy(p) {
		for _, role := range p.Roles {
			terms = append(terms, kind+"-role:"+role)
		}
	}
	if p.Has(identity.Override) {
		terms = append(terms, "overridable")
	}
	return terms
}

// requestsAt returns the requests with these numbers, in the same order, as they stand at now.
func (s *Store) requestsAt(ctx context.Context, numbers []int64, now time.Time) ([]approval.Request, error) {
	states, err := s.db.Q.DeskRequests(ctx, numbers)
	if err != nil {
		return nil, fmt.Errorf("read the requests: %w", err)
	}
	return s.standingAt(ctx, states, now)
}

// standingAt reads requests, with today's owners and the timers that the sweeper has yet to record.
func (s *Store) standingAt(ctx context.Context, states [][]byte, now time.Time) ([]approval.Request, error) {
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return nil, err
	}
	requests, err := approvals.DecodeAll(states)
	for i, r := range requests {
		requests[i] = approval.Tick(approvals.WithPresentOwner(set, r), now)
	}
	return requests, err
}
