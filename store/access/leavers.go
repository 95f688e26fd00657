package access

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// ErrDeactivated refuses the sign-in of someone who has left.
var ErrDeactivated = fault.Forbidden("deactivated", "Your account here has been deactivated. An admin can reactivate it on the People page.")

var deactivateAdmin = approvals.Declare(approvals.Control[struct{}]{
	Name: "deactivate_person",
	State: func(ctx context.Context, tx *writer.SQLTx, id string) (any, error) {
		p, err := people.Get(ctx, tx.Q, id)
		if err != nil {
			return nil, err
		}
		admins, _, err := readAdmins(ctx, tx.Q)
		switch {
		case p.Inactive:
			return nil, fault.Conflict("already_inactive", "They are inactive already.")
		case len(admins) == 1 && admins[0].ID == id:
			return nil, errLastAdmin
		}
		return "active", err
	},
	Removes: func(ctx context.Context, tx *writer.SQLTx, id string) ([]identity.Person, error) {
		p, err := people.Get(ctx, tx.Q, id)
		return []identity.Person{p}, err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, _ struct{}) error {
		return deactivate(ctx, tx, by, id)
	},
})

// Deactivate ends all that a person may do. For an admin that is a removal, and it may return a request.
func (s *Store) Deactivate(ctx context.Context, by identity.Person, id string) (requestID string, err error) {
	var p identity.Person
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) (err error) {
		p, err = people.Get(ctx, tx.Q, id)
		if p = tx.Settings.WithRoles(p); err != nil || p.Has(identity.Admin) || tx.Settings.Deactivated[id] {
			return err
		}
		return deactivate(ctx, tx, by.Actor(), id)
	})
	if err != nil || !p.Has(identity.Admin) {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, deactivateAdmin, approvals.Proposal[struct{}]{Target: id, Shown: approval.ShownChange{
		Title: "Deactivate the admin " + p.Label(), Before: describe(p), After: "They have no role, and cannot sign in.",
	}})
}

func deactivate(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string) error {
	recordAccess(tx, by, accessChange{Change: authority.Deactivated, UserID: id})
	if err := tx.Q.SetDeactivated(ctx, id, true); err != nil {
		return err
	}
	return signOut(ctx, tx, by, id, "")
}

var reactivate = approvals.Declare(approvals.Control[struct{}]{
	Name: "reactivate_person",
	State: func(ctx context.Context, tx *writer.SQLTx, id string) (any, error) {
		if !tx.Settings.Deactivated[id] {
			return nil, fault.Conflict("already_active", "They are not deactivated.")
		}
		p, err := people.Get(ctx, tx.Q, id)
		return describeReactivated(p, tx.Settings), err // what the second admin is shown
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, _ struct{}) error {
		recordAccess(tx, by, accessChange{Change: authority.Reactivated, UserID: id})
		if err := tx.Q.SetDeactivated(ctx, id, false); err != nil {
			return err
		}
		return noticeTwoAdmins(ctx, tx)
	},
})

// Reactivate lets a person sign in again, with whatever roles the grants give them.
func (s *Store) Reactivate(ctx context.Context, by identity.Person, id string) (requestID string, err error) {
	p, err := people.Get(ctx, s.db.Q, id)
	if err != nil {
		return "", err
	}
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, reactivate, approvals.Proposal[struct{}]{Target: id, Shown: approval.ShownChange{
		Title: "Reactivate " + p.Label(), Before: "They have no role, and cannot sign in.", After: describeReactivated(p, set),
	}})
}

func describeReactivated(p identity.Person, set *writer.Settings) string {
	p.Inactive = false
	return describe(p.Under(set.Grants))
}

// describe tells apart people of the same name.
func describe(p identity.Person) string {
	return fmt.Sprintf("%s (subject %s) can sign in. Roles: %s.", cmp.Or(p.Email, p.Label()), p.Subject, cmp.Or(strings.Join(p.Roles, ", "), "none"))
}

// Logout is the identity provider's word that a session has ended, or with no Session all of a person's.
type Logout struct {
	PersonID  string // empty if it names only the session
	Session   string
	TokenID   string
	ExpiresAt time.Time
}

// FollowLogout ends the browser sessions, and the credentials, that came of the provider's session. A token counts once.
func (s *Store) FollowLogout(ctx context.Context, l Logout) error {
	if l.PersonID == "" && l.Session == "" {
		return fault.Invalid("invalid_request", "The logout names neither a subject nor a session.")
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if fresh, err := tx.Q.SpendLogoutToken(ctx, hashSecret(l.TokenID), l.ExpiresAt); fresh == 0 {
			return err
		}
		return signOut(ctx, tx, identity.System(), l.PersonID, l.Session)
	})
}

// RevokeSessions signs a person out of every browser and terminal.
func (s *Store) RevokeSessions(ctx context.Context, by identity.Person, personID string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if _, err := people.Get(ctx, tx.Q, personID); err != nil {
			return err
		}
		return signOut(ctx, tx, by.Actor(), personID, "")
	})
}

// signOut ends the browser sessions and credentials of a person, of a session at the provider, or of both together.
func signOut(ctx context.Context, tx *writer.SQLTx, by identity.Actor, personID, session string) error {
	signedOut, err := tx.Q.EndProviderSession(ctx, personID, session)
	if err != nil {
		return err
	}
	var whose []string
	for _, ended := range signedOut {
		if session != "" {
			recordSignOut(tx, by, ended.PersonID, ended.Idx)
		}
		whose = list.Union(whose, ended.PersonID)
	}
	for _, id := range whose {
		if session == "" {
			tx.Record(ledger.KindSignOut, by, SignOutRecord{UserID: id})
		}
		recordAccess(tx, by, accessChange{Change: "sessions_revoked", UserID: id})
	}
	revoked, err := tx.Q.RevokeCredentialsOfSession(ctx, personID, session)
	for _, key := range revoked {
		recordAccess(tx, by, accessChange{Change: "key_revoked", AgentID: key.AgentID, KeyID: key.ID, UserID: key.CreatedBy})
	}
	return err
}
