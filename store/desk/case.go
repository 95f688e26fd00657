package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// Case is a request with all that its page shows.
type Case struct {
	approval.Request
	Evidence approvals.Evidence // zero once purged
	Refusals []Refusal          // the latest few
	Entries  []int64            // of its steps and refusals, for a reader who may open them
	Now      time.Time
	Trouble
	RanAnyway *approval.Step    // when the agent reported that it ran without permission; no part of its history
	Names     map[string]string // of people, by address; not to be changed

	// Other requests, of those that the reader may see.
	News   []approval.Neighbour
	Rounds []approval.Request // that were sent back or escalated before it
	Appeal *approval.Request
	Repeat *approval.Request // that answers its question

	// While it is pending:
	approval.Standing
	Escalations []approval.Escalation // that the reader can choose from
	Stamp       string                // see Store.PageStamp
}

// RanAnyway is the What of Case.RanAnyway.
const RanAnyway = "ran_anyway"

// Trouble is what has happened to a request's agent, or its assignee, since it asked.
type Trouble struct {
	Stopped      bool // it is under the stop switch
	KeyGone      bool // the key that asked is revoked or has expired
	AssigneeGone bool // they have been deactivated
}

func troubleOf(set *writer.Settings, r approval.Request, now time.Time) Trouble {
	key, known := set.APIKeys[r.Action.KeyID]
	return Trouble{
		Stopped:      r.Control == nil && set.Stopped(r.Action.AgentID),
		KeyGone:      r.Action.KeyID != "" && (!known || key.ExpiredAt(now)),
		AssigneeGone: r.AssignedTo != nil && set.Deactivated[r.AssignedTo.ID],
	}
}

// Case returns a request that by may read.
func (s *Store) Case(ctx context.Context, by identity.Person, id string) (Case, error) {
	d, err := s.approvals.Dossier(ctx, by, id, true)
	if err != nil {
		return Case{}, err
	}
	c, err := s.caseOf(ctx, by, d)
	if err != nil {
		return c, err
	}
	if c.Evidence, err = s.approvals.EvidenceIn(ctx, d); errors.Is(err, approvals.ErrPurged) {
		return c, nil
	}
	return c, err
}

// CaseNews is Case without the evidence, which never changes.
func (s *Store) CaseNews(ctx context.Context, by identity.Person, id string) (Case, error) {
	d, err := s.approvals.Dossier(ctx, by, id, false)
	if err != nil {
		return Case{}, err
	}
	return s.caseOf(ctx, by, d)
}

func (s *Store) caseOf(ctx context.Context, by identity.Person, d approvals.Dossier) (c Case, err error) {
	c.Request, c.Now = d.Request, d.Now
	if d.HasRefusals {
		err = s.addRefusals(ctx, &c)
	}
	if err == nil && d.HasNeighbours {
		err = s.addNeighbours(ctx, by, &c)
	}
	if err != nil {
		return c, err
	}
	if by.Has(identity.Compliance) {
		if c.Entries, err = s.entriesOf(ctx, c); err != nil {
			return c, err
		}
	}
	set, err := s.writer.CachedSettings(ctx)
	if err != nil {
		return c, err
	}
	known, err := s.rosterAt(ctx, set, d.LastSignIn)
	if err != nil {
		return c, err
	}
	c.Names = known.names
	if c.Trouble = troubleOf(set, c.Request, c.Now); c.Status != approval.Pending {
		return c, nil
	}
	people := known.holders(c.Permission())
	c.Standing = c.StandingAmong(people, c.Now)
	for _, role := range escalationRoles(c.Request, set.Grants) {
		c.Escalations = append(c.Escalations, c.EscalationTo(role, by, people, c.Now))
	}
	c.Stamp = s.approvals.PageStamp(by, c.ID, c.Now)
	return c, nil
}

func (s *Store) addNeighbours(ctx context.Context, by identity.Person, c *Case) error {
	others, err := s.approvals.Neighbours(ctx, c.Request)
	if err == nil && c.AppealID != "" && !slices.ContainsFunc(others, func(r approval.Request) bool { return r.ID == c.AppealID }) {
		var appeal []approval.Request
		appeal, err = s.approvals.Requests(ctx, []string{c.AppealID})
		others = append(appeal, others...)
	}
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(r approval.Request) bool { return !r.VisibleTo(by) })
	for _, r := range others {
		switch {
		case r.ID == c.AppealID:
			c.Appeal = &r
		case r.Follows == c.ID && c.Repeat == nil:
			c.Repeat = &r
		case r.IsSentBack() && c.Follows != "", r.EscalationStands():
			c.Rounds = append(c.Rounds, r)
		}
	}
	if c.News = c.Request.News(others, c.Now); len(c.News) == 0 {
		return nil
	}
	ran, err := s.db.Q.DeskRanAnyway(ctx, database.ColumnOf(c.News, func(n *approval.Neighbour) string { return n.ID }))
	for i, n := range c.News {
		c.News[i].RanAnyway = slices.Contains(ran, n.ID)
	}
	return err
}

// entriesOf leaves out the steps that were cut off the ledger, whose indexes other entries now have.
func (s *Store) entriesOf(ctx context.Context, c Case) ([]int64, error) {
	var indexes []int64
	var kinds []string
	for _, step := range c.History {
		indexes, kinds = append(indexes, step.Index), append(kinds, string(approvals.KindOfStep(step)))
	}
	indexes, err := s.db.Q.DeskStepsOnFile(ctx, indexes, c.ID, kinds)
	if err != nil {
		return nil, fmt.Errorf("find the request's entries: %w", err)
	}
	for _, refusal := range c.Refusals {
		indexes = append(indexes, refusal.Index)
	}
	if c.RanAnyway != nil {
		indexes = append(indexes, c.RanAnyway.Index)
	}
	return indexes, nil
}

// Refusal is an attempt on a request that the rules refused.
type Refusal struct {
	approvals.RefusalRecord
	Index int64
	At    time.Time
}

func (s *Store) addRefusals(ctx context.Context, c *Case) error {
	const most = 20
	rows, err := s.db.Q.DeskRefusals(ctx, c.ID, most)
	if err != nil {
		return fmt.Errorf("read the refusals: %w", err)
	}
	for _, row := range rows {
		if row.Kind == string(ledger.KindUnpermitted) {
			c.RanAnyway = &approval.Step{What: RanAnyway, Index: row.Idx, At: canon.At(row.RecordedAt)}
			continue
		}
		refusal := Refusal{Index: row.Idx, At: row.RecordedAt}
		if err := json.Unmarshal(ledger.RecordOf(row.Body), &refusal.RefusalRecord); err != nil {
			return fmt.Errorf("read entry %d: %w", row.Idx, err)
		}
		c.Refusals = append(c.Refusals, refusal)
	}
	return nil
}

// Receipt is what proves how a request ended. It is zero while the request is pending, and once its event is gone.
type Receipt struct {
	Stands bool // its standing approval is in force
	Signed approvals.EventRecord
	Proof  writer.ProvenEntry // of the event's entry
}

// Receipt returns r's signed event, and checks its place in the ledger.
func (s *Store) Receipt(ctx context.Context, r approval.Request) (receipt Receipt, err error) {
	if r.Status == approval.Pending {
		return receipt, nil
	}
	receipt.Signed, err = s.approvals.Event(ctx, r)
	if errors.Is(err, approvals.ErrPurged) {
		return Receipt{}, nil
	}
	if err == nil {
		receipt.Proof, err = s.writer.ProveEntry(ctx, r.EventIndex)
	}
	return receipt, err
}
