package access

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// accessChange is the record of a change to who may do what.
type accessChange struct {
	Change      string         `json:"change"`
	Grant       identity.Grant `json:"grant,omitzero"`
	UserID      string         `json:"user_id,omitempty"`
	AgentID     string         `json:"agent_id,omitempty"`
	Owner       string         `json:"owner,omitempty"`
	OwnerBefore string         `json:"owner_before,omitempty"`
	KeyID       string         `json:"key_id,omitempty"`
	Label       string         `json:"label,omitempty"`
	Group       string         `json:"group,omitempty"`
	Scopes      []string       `json:"scopes,omitempty"`
	ExpiresAt   canon.Time     `json:"expires_at,omitzero"`
}

func recordAccess(tx *writer.SQLTx, by identity.Actor, change accessChange) {
	tx.Record(ledger.KindChange, by, change)
}

// Grant is a grant in force.
type Grant struct {
	identity.Grant
	FromFlag  bool
	CreatedAt time.Time
}

// Grants returns every grant, by role.
func (s *Store) Grants(ctx context.Context) ([]Grant, error) { return listGrants(ctx, s.db.Q) }

func listGrants(ctx context.Context, q *db.Queries) ([]Grant, error) {
	rows, err := q.ListGrants(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the grants: %w", err)
	}
	grants := make([]Grant, len(rows))
	for i, row := range rows {
		grants[i] = Grant{identity.Grant{Role: row.Role, Kind: row.Kind, Value: row.Value}, row.FromFlag, row.CreatedAt}
	}
	return grants, nil
}

// SetFlagGrants makes wanted the grants that come from --grant. Those made on the page stay.
func (s *Store) SetFlagGrants(ctx context.Context, wanted []identity.Grant) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if err := people.RestateAuthority(ctx, tx); err != nil {
			return err
		}
		current, err := listGrants(ctx, tx.Q)
		if err != nil {
			return err
		}
		for _, g := range current {
			if g.FromFlag && !slices.Contains(wanted, g.Grant) {
				if err := removeGrant(ctx, tx, identity.Command(), g.Grant); err != nil {
					return err
				}
			}
		}
		for _, g := range wanted {
			if err := addGrant(ctx, tx, identity.Command(), g); err != nil {
				return err
			}
		}
		return noticeTwoAdmins(ctx, tx)
	})
}

func addGrant(ctx context.Context, tx *writer.SQLTx, by identity.Actor, g identity.Grant) error {
	added, err := tx.Q.AddGrant(ctx, db.AddGrantParams{
		Role: g.Role, Kind: g.Kind, Value: g.Value, FromFlag: by.Type == identity.ActorCommand, CreatedAt: tx.Now,
	})
	if added > 0 {
		recordAccess(tx, by, accessChange{Change: authority.GrantAdded, Grant: g})
	}
	return err
}

func removeGrant(ctx context.Context, tx *writer.SQLTx, by identity.Actor, g identity.Grant) error {
	removed, err := tx.Q.RemoveGrant(ctx, g.Role, g.Kind, g.Value)
	if removed > 0 {
		recordAccess(tx, by, accessChange{Change: authority.GrantRemoved, Grant: g})
	}
	return err
}
