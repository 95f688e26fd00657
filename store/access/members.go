package access

import (
	"context"
	"fmt"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/people"
)

// Member is someone who has signed in, with the roles that they hold now.
type Member struct {
	identity.Person
	LastSignInAt time.Time
	Deactivated  bool
	Sessions     int64 // browser sessions and credentials that are live
}

// Names returns what pages call these people, by id.
func (s *Store) Names(ctx context.Context, ids []string) (map[string]string, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return people.Labels(ctx, s.db.Q, ids)
}

// FindMembers returns up to limit people whose name, address or subject contains text, latest sign-in first.
func (s *Store) FindMembers(ctx context.Context, text string, limit int32) ([]Member, error) {
	if err := audit.CheckID("/q", text); err != nil {
		return nil, err
	}
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := s.db.Q.FindPeople(ctx, text, limit)
	if err != nil {
		return nil, fmt.Errorf("read the people: %w", err)
	}
	members := make([]Member, len(rows))
	for i, row := range rows {
		members[i] = Member{people.Of(row.Person).Under(set.Grants), row.Person.LastSignInAt, row.Person.Deactivated, row.Sessions}
	}
	return members, nil
}
