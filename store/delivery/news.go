package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
)

// News is what people may need to hear about a stretch of the ledger.
type News struct {
	From, To int64
	Now      time.Time
	Changed  []approval.Request // still pending, and with a step in the stretch
	Expiring []approval.Request
	Alerts   []db.AnnouncedAlertsRow // not yet acknowledged
	Passkeys []PasskeyNews
	People   []identity.Person // those who have a role; nil when there is no news

	RemindedThrough time.Time
}

// NewsAt returns the news from a channel's position on.
func (s *Store) NewsAt(ctx context.Context, at Position) (News, error) {
	const mostEntries, reminderInterval = 5000, 5 * time.Second
	n := News{From: at.NextIdx, To: at.NextIdx, Now: at.Now}
	var changed, expiring [][]byte
	var endErr, changedErr, alertsErr, passkeysErr, expiringErr error
	if at.NextIdx < at.Size {
		n.To, endErr = s.db.Q.NewsEnd(ctx, at.NextIdx, at.Size, mostEntries)
		changed, changedErr = s.db.Q.ChangedPendingRequests(ctx, n.From, n.To)
		n.Alerts, alertsErr = s.db.Q.AnnouncedAlerts(ctx, n.From, n.To)
		n.Passkeys, passkeysErr = s.passkeyNews(ctx, n.From, n.To)
	}
	if at.Now.Sub(at.RemindedThrough) >= reminderInterval {
		n.RemindedThrough = at.Now
		expiring, expiringErr = s.db.Q.ExpiringRequests(ctx, at.RemindedThrough, at.Now)
	}
	err := errors.Join(endErr, changedErr, alertsErr, passkeysErr, expiringErr)
	if err == nil && len(changed)+len(expiring)+len(n.Alerts) > 0 {
		n.Changed, changedErr = approvals.DecodeAll(changed)
		n.Expiring, expiringErr = approvals.DecodeAll(expiring)
		n.People, err = s.PeopleWithRoles(ctx)
		err = errors.Join(changedErr, expiringErr, err)
	}
	if err != nil {
		return News{}, fmt.Errorf("read the news from entry %d: %w", n.From, err)
	}
	return n, nil
}

// PasskeyNews is an enrolment or a removal, and whose it is.
type PasskeyNews struct {
	authority.Change
	Person identity.Person
}

func (s *Store) passkeyNews(ctx context.Context, from, to int64) (news []PasskeyNews, err error) {
	changes, err := people.AuthorityChanges(ctx, s.db.Q, from, to)
	for _, change := range changes {
		if change.Passkey.ID == "" || change.Restated {
			continue
		}
		p, err := people.Get(ctx, s.db.Q, change.UserID)
		if err != nil && fault.From(err) == nil {
			return nil, err
		}
		news = append(news, PasskeyNews{change, p})
	}
	return news, err
}

// PeopleWithRoles returns everyone who has signed in and holds a role today.
func (s *Store) PeopleWithRoles(ctx context.Context) ([]identity.Person, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	everyone, err := people.All(ctx, s.db.Q, set.Grants)
	return slices.DeleteFunc(everyone, func(p identity.Person) bool { return len(p.Roles) == 0 }), err
}

// Ending is the event of a request, and its entry.
type Ending struct {
	Index int64
	approvals.EventRecord
}

// EndingsOf returns the events of an agent's requests from index from on, before to, and where it stopped.
func (s *Store) EndingsOf(ctx context.Context, agent string, from, to int64) (endings []Ending, next int64, err error) {
	const most = 100
	rows, err := s.db.Q.AgentEvents(ctx, db.AgentEventsParams{Agent: agent, First: from, BeforeIdx: to, Most: most})
	if err != nil {
		return nil, 0, fmt.Errorf("read events from entry %d: %w", from, err)
	}
	endings = make([]Ending, len(rows))
	for i, row := range rows {
		endings[i].Index = row.Idx
		if err := json.Unmarshal(ledger.RecordOf(row.Body), &endings[i].EventRecord); err != nil {
			return nil, 0, fmt.Errorf("read the event in entry %d: %w", row.Idx, err)
		}
	}
	if len(rows) == most {
		to = rows[most-1].Idx + 1
	}
	return endings, to, nil
}
