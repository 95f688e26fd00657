package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// SessionLife is how long a browser session lasts.
type SessionLife struct {
	Idle time.Duration // after the last activity
	Max  time.Duration // after the sign-in, whatever the activity
}

// signInRecord is the record of a sign_in entry.
type signInRecord struct {
	UserID        string     `json:"user_id"`
	Issuer        string     `json:"issuer"`
	Subject       string     `json:"subject"`
	Email         string     `json:"email,omitempty"`
	EmailVerified bool       `json:"email_verified"`
	Roles         []string   `json:"roles"`
	AuthTime      canon.Time `json:"auth_time,omitzero"`
}

// SignIn records that the provider vouched for p with claims, and returns the token of a new browser session.
func (s *Store) SignIn(ctx context.Context, p identity.Person, claims identity.Claims, life SessionLife) (token string, err error) {
	claimsJSON, err := json.Marshal(claims)
	if err != nil {
		return "", fmt.Errorf("encode the claims: %w", err)
	}
	token = rand.Text() + rand.Text()
	return token, s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if tx.Settings.Deactivated[p.ID] {
			return ErrDeactivated
		}
		session := db.OpenBrowserSessionParams{
			Hash: hashSecret(token), PersonID: p.ID, Claims: claimsJSON,
			Now: tx.Now, IdleSeconds: int64(life.Idle.Seconds()), EndsAt: tx.Now.Add(life.Max), ProviderSession: p.ProviderSession,
		}
		record := signInRecord{
			UserID: p.ID, Issuer: p.Issuer, Subject: p.Subject, Email: p.Email, EmailVerified: p.EmailVerified,
			Roles: p.Under(tx.Settings.Grants).Roles,
		}
		if !p.AuthTime.IsZero() {
			// A provider whose clock runs ahead must not keep a login fresh for longer.
			session.AuthTime = new(tx.Now)
			if p.AuthTime.Before(tx.Now) {
				session.AuthTime = &p.AuthTime
			}
			record.AuthTime = canon.At(*session.AuthTime)
		}
		tx.Record(ledger.KindSignIn, p.Actor(), record)
		_ = tx.Later.ForgetOldBrowserSessions(ctx)
		_ = tx.Later.OpenBrowserSession(ctx, session)
		return savePerson(ctx, tx, p)
	})
}

// savePerson keeps what the provider now says of p, and draws the consequences.
func savePerson(ctx context.Context, tx *writer.SQLTx, p identity.Person) error {
	err := tx.Q.SavePerson(ctx, db.SavePersonParams{
		ID: p.ID, Issuer: p.Issuer, Subject: p.Subject, Name: p.Name, Email: p.Email, EmailVerified: p.EmailVerified,
		Username: p.Username, Groups: p.Groups, Handles: p.Handles, Now: tx.Now,
	})
	if err == nil {
		err = revokeUnfit(ctx, tx, identity.System())
	}
	if err != nil || !p.Under(tx.Settings.Grants).Has(identity.Admin) {
		return err
	}
	return noticeTwoAdmins(ctx, tx)
}

// SessionPerson returns whose live session token is, with the roles that they hold now.
// Activity postpones the session's idle end.
func (s *Store) SessionPerson(ctx context.Context, token string, activity bool) (_ identity.Person, signedIn bool, _ error) {
	row, err := s.db.Q.GetBrowserSession(ctx, hashSecret(token))
	if errors.Is(err, pgx.ErrNoRows) {
		return identity.Person{}, false, nil
	}
	if err == nil && activity && row.Stale {
		err = s.db.Q.TouchBrowserSession(ctx, hashSecret(token))
	}
	if err != nil {
		return identity.Person{}, false, fmt.Errorf("read the browser session: %w", err)
	}
	set, err := s.writer.SettingsAt(ctx, s.db.Q, row.SettingsVersion)
	if err != nil {
		return identity.Person{}, false, err
	}
	p := people.Of(row.Person).Under(set.Grants)
	p.SignedInAt, p.ProviderSession = row.CreatedAt, row.ProviderSession
	if row.AuthTime != nil {
		p.AuthTime = *row.AuthTime
	}
	return p, true, nil
}

// SessionClaims returns what the provider said when the session began.
func (s *Store) SessionClaims(ctx context.Context, token string) (claims identity.Claims, err error) {
	raw, err := s.db.Q.GetBrowserSessionClaims(ctx, hashSecret(token))
	if err != nil {
		return nil, database.OrNotFound(err, "session")
	}
	err = json.Unmarshal(raw, &claims)
	return claims, err
}

// SignOut ends one session. It needs no ledger, so it works while that is halted.
func (s *Store) SignOut(ctx context.Context, token string) error {
	if err := s.db.Q.EndBrowserSession(ctx, hashSecret(token)); err != nil {
		return fmt.Errorf("end the browser session: %w", err)
	}
	return nil
}

// hashSecret needs no salt or stretching: the secrets are long and random.
func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
