package store

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/db"
)

// readPeople returns everyone who has signed in, with the roles that grants give them.
func readPeople(ctx context.Context, q *db.Queries, grants []identity.Grant) ([]identity.Person, error) {
	rows, err := q.Everyone(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the people: %w", err)
	}
	people := make([]identity.Person, len(rows))
	for i, row := range rows {
		people[i] = personOf(row).Under(grants)
	}
	return people, nil
}

// labelsOf returns what pages call people, by id.
func (s *Store) labelsOf(ctx context.Context, ids []string) (map[string]string, error) {
	rows, err := s.q.PeopleByID(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read people's names: %w", err)
	}
	labels := make(map[string]string, len(rows))
	for _, row := range rows {
		labels[row.ID] = personOf(row).Label()
	}
	return labels, nil
}
