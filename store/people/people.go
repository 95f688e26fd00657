// Package people reads those who have signed in.
package people

import (
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/store/db"
)

// Of is a person as they last signed in, without roles.
func Of(row db.Person) identity.Person {
	return identity.Person{
		ID: row.ID, Issuer: row.Issuer, Subject: row.Subject, Name: row.Name, Email: row.Email,
		EmailVerified: row.EmailVerified, Username: row.Username, Groups: row.Groups, Handles: row.Handles,
		Inactive: row.Deactivated || row.Superseded,
	}
}

// All returns everyone who has signed in, with the roles that grants give them.
func All(ctx context.Context, q *db.Queries, grants []identity.Grant) ([]identity.Person, error) {
	rows, err := q.Everyone(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the people: %w", err)
	}
	everyone := make([]identity.Person, len(rows))
	for i, row := range rows {
		everyone[i] = Of(row).Under(grants)
	}
	return everyone, nil
}

// Labels returns what pages call people, by id.
func Labels(ctx context.Context, q *db.Queries, ids []string) (map[string]string, error) {
	rows, err := q.PeopleByID(ctx, ids)
	if err != nil {
		return nil, fmt.Errorf("read people's names: %w", err)
	}
	labels := make(map[string]string, len(rows))
	for _, row := range rows {
		labels[row.ID] = Of(row).Label()
	}
	return labels, nil
}

// Get returns one person, without roles.
func Get(ctx context.Context, q *db.Queries, id string) (identity.Person, error) {
	if audit.CheckID("", id) != nil {
		return identity.Person{}, fault.NotFound("person")
	}
	rows, err := q.PeopleByID(ctx, []string{id})
	switch {
	case err != nil:
		return identity.Person{}, fmt.Errorf("read the person: %w", err)
	case len(rows) == 0:
		return identity.Person{}, fault.NotFound("person")
	}
	return Of(rows[0]), nil
}
