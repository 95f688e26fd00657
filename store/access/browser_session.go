package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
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
	EndsAt        canon.Time `json:"ends_at"`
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
		session := browserSession{
			Hash: hashSecret(token), PersonID: p.ID, Idx: new(tx.Next()), ProviderSession: p.ProviderSession,
			CreatedAt: tx.Now, ActiveAt: tx.Now, IdleSeconds: int64(life.Idle.Seconds()), EndsAt: tx.Now.Add(life.Max),
		}
		record := signInRecord{
			UserID: p.ID, Issuer: p.Issuer, Subject: p.Subject, Email: p.Email, EmailVerified: p.EmailVerified,
			Roles: p.Under(tx.Settings.Grants).Roles, EndsAt: canon.At(session.EndsAt),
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
		_ = tx.Later.OpenBrowserSession(ctx, db.OpenBrowserSessionParams{
			Hash: session.Hash, PersonID: p.ID, Claims: claimsJSON, ProviderSession: p.ProviderSession, AuthTime: session.AuthTime, Now: tx.Now,
			IdleSeconds: session.IdleSeconds, EndsAt: session.EndsAt, Idx: session.Idx, Seal: new(tx.Seal(sealedSignIns, sealedOf(session)...)),
		})
		if err := people.Save(ctx, tx, p); err != nil {
			return err
		}
		if err := revokeUnfit(ctx, tx, identity.System()); err != nil || !p.Under(tx.Settings.Grants).Has(identity.Admin) {
			return err
		}
		return noticeTwoAdmins(ctx, tx)
	})
}

// browserSession is a row of browser_sessions, without its claims.
type browserSession struct {
	Hash                        []byte
	PersonID, ProviderSession   string
	Idx                         *int64 // of its sign_in entry
	AuthTime                    *time.Time
	CreatedAt, ActiveAt, EndsAt time.Time
	IdleSeconds                 int64
	Seal                        *keyring.Tag
}

var sealedSignIns = writer.DeclareSealed(writer.Sealed{Table: "browser_sessions", Columns: []string{
	"person_id", "hash", "idx", "provider_session", "auth_time", "created_at", "active_at", "idle_seconds", "ends_at",
}})

func sealedOf(s browserSession) []any {
	return []any{s.PersonID, s.Hash, s.Idx, s.ProviderSession, s.AuthTime, s.CreatedAt, s.ActiveAt, s.IdleSeconds, s.EndsAt}
}

// signIn is a browser session and its person, as of one moment.
type signIn struct {
	browserSession
	Person     db.Person
	Now        time.Time
	SettingsID int64
}

var signInsByHash = writer.Table[string, signIn]{
	Select: `SELECT wanted, s.hash, s.person_id, s.idx, s.provider_session, s.auth_time, s.created_at, s.active_at, s.idle_seconds, s.ends_at, s.seal,
			p.issuer, p.subject, p.name, p.email, p.email_verified, p.username, p.groups, p.handles, p.last_sign_in_at, p.seal, p.deactivated, p.superseded,
			(SELECT db_now()), (SELECT settings_id FROM ledger_head WHERE only_row)
		FROM unnest($1::text[]) wanted JOIN browser_sessions s ON s.hash = decode(wanted, 'hex') JOIN people p ON p.id = s.person_id`,
	Scan: func(row pgx.Row, hash *string, s *signIn) error {
		p := &s.Person
		err := row.Scan(hash, &s.Hash, &s.PersonID, &s.Idx, &s.ProviderSession, &s.AuthTime, &s.CreatedAt, &s.ActiveAt, &s.IdleSeconds, &s.EndsAt, &s.Seal,
			&p.Issuer, &p.Subject, &p.Name, &p.Email, &p.EmailVerified, &p.Username, &p.Groups, &p.Handles, &p.LastSignInAt, &p.Seal, &p.Deactivated, &p.Superseded,
			&s.Now, &s.SettingsID)
		p.ID = s.PersonID
		return err
	},
}

// touchInterval is how often activity is written down.
const touchInterval = 10 * time.Second

// SessionPerson returns whose live session token is, with the roles that they hold now.
// Activity postpones the session's idle end.
func (s *Store) SessionPerson(ctx context.Context, token string, activity bool) (_ identity.Person, signedIn bool, _ error) {
	row, found, err := signInsByHash.Get(ctx, s.writer, hex.EncodeToString(hashSecret(token)))
	if err != nil {
		return identity.Person{}, false, fmt.Errorf("read the browser session: %w", err)
	} else if !found {
		return identity.Person{}, false, nil
	}
	session, idle := row.browserSession, row.Now.Sub(row.ActiveAt)
	forged := cmp.Or(s.writer.CheckSeal(sealedSignIns, session.Seal, sealedOf(session)...), people.Check(s.writer, row.Person))
	if forged != nil || !row.Now.Before(session.EndsAt) || idle >= time.Duration(session.IdleSeconds)*time.Second {
		return identity.Person{}, false, nil // signing in again makes both rows afresh
	}
	if activity && idle > touchInterval {
		session.ActiveAt = row.Now
		if err := s.db.Q.TouchBrowserSession(ctx, session.Hash, row.Now, new(s.writer.Seal(sealedSignIns, sealedOf(session)...))); err != nil {
			return identity.Person{}, false, fmt.Errorf("keep the browser session alive: %w", err)
		}
	}
	set, err := s.writer.SettingsAt(ctx, row.SettingsID)
	if err != nil {
		return identity.Person{}, false, err
	}
	p := set.WithRoles(people.Of(row.Person))
	p.SignedInAt, p.AuthTime, p.ProviderSession = session.CreatedAt, database.TimeOrZero(session.AuthTime), session.ProviderSession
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

// SignOutRecord is the record of a sign_out entry.
type SignOutRecord struct {
	UserID string `json:"user_id,omitempty"`      // absent when it is everyone
	SignIn *int64 `json:"sign_in_index,omitzero"` // absent when it ends all of theirs
}

// SignOut ends one session, even if that cannot be recorded.
func (s *Store) SignOut(ctx context.Context, token string) error {
	if token == "" {
		return nil
	}
	err := s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		ended, err := tx.Q.EndBrowserSession(ctx, hashSecret(token))
		for _, session := range ended {
			recordSignOut(tx, identity.Actor{Type: identity.ActorPerson, ID: session.PersonID}, session.PersonID, session.Idx)
		}
		return err
	})
	if errors.Is(err, writer.ErrHalted) {
		_, err = s.db.Q.EndBrowserSession(ctx, hashSecret(token))
	}
	if err != nil {
		return fmt.Errorf("end the browser session: %w", err)
	}
	return nil
}

// recordSignOut names entry 0 for a session of the first release, which did not note its own.
func recordSignOut(tx *writer.SQLTx, by identity.Actor, personID string, signIn *int64) {
	tx.Record(ledger.KindSignOut, by, SignOutRecord{personID, cmp.Or(signIn, new(int64))})
}

// hashSecret needs no salt or stretching: the secrets are long and random.
func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}
