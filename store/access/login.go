package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/people"
	"github.com/countersign-desk/countersign/store/writer"
)

// LoginWindow is how long someone has to type a login's code.
const LoginWindow = 10 * time.Minute

const (
	codeTries       = 5
	loginsOfAddress = 1000                   // under way at once; a whole office may share one
	maxCredentials  = 50                     // of one person
	codeLetters     = "BCDFGHJKLMNPQRSTVWXZ" // no words, and none that look alike
	codeLength      = 8
)

// Why a terminal gets no credential. The codes are those of RFC 8628.
var (
	ErrLoginPending = fault.Invalid("authorization_pending", "Nobody has confirmed this login yet.")
	errLoginDenied  = fault.Invalid("access_denied", "The login was refused in the browser.")
	errLoginExpired = fault.Invalid("expired_token", "The code has expired. Run countersign login again.")
)

var (
	errNoLogin = fault.NotFound("login").Saying("This login has ended or expired. Run countersign login again.")
	errNotOpen = fault.Forbidden("agent_not_open", "That agent is not open to any of your groups. An admin can open it on its page.").At("/agent")
)

// Login is a terminal that asks for a credential. All but its Address is its own claim.
type Login struct {
	ID      string
	Agent   string // empty for the person to choose
	Machine string
	Address string

	ConfirmedBy string // a person's id
}

// StartedLogin is what only the terminal is told.
type StartedLogin struct{ ID, DeviceCode, UserCode string }

// StartLogin begins a device login. Anyone may, so it says nothing of which agents there are.
func (s *Store) StartLogin(ctx context.Context, l Login) (StartedLogin, error) {
	if err := cmp.Or(audit.CheckID("/agent", l.Agent), audit.CheckID("/machine", l.Machine)); err != nil {
		return StartedLogin{}, err
	}
	if err := s.db.Q.ForgetExpiredLogins(ctx); err != nil {
		return StartedLogin{}, fmt.Errorf("start a login: %w", err)
	}
	id, deviceCode, userCode := strings.ToLower(rand.Text()[:12]), rand.Text()+rand.Text(), newUserCode()
	added, err := s.db.Q.StartLogin(ctx, db.StartLoginParams{
		ID: id, Hash: hashSecret(deviceCode), UserCode: userCode, AgentID: l.Agent, Machine: l.Machine, Address: l.Address,
		TriesLeft: codeTries, Seconds: LoginWindow.Seconds(), Most: loginsOfAddress,
	})
	switch {
	case err != nil:
		return StartedLogin{}, fmt.Errorf("start a login: %w", err)
	case added == 0:
		return StartedLogin{}, fault.New(http.StatusTooManyRequests, "rate_limited", "%d logins from your address are under way. Try again later.", loginsOfAddress)
	}
	return StartedLogin{id, deviceCode, userCode[:codeLength/2] + "-" + userCode[codeLength/2:]}, nil
}

func newUserCode() string {
	var code string
	for len(code) < codeLength {
		code += codeIn(rand.Text())
	}
	return code[:codeLength]
}

// codeIn keeps a code's letters, so that case, hyphens and spaces do not matter.
func codeIn(typed string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(codeLetters, r) {
			return r
		}
		return -1
	}, strings.ToUpper(typed))
}

// Login returns one that is under way.
func (s *Store) Login(ctx context.Context, id string) (Login, error) {
	if audit.CheckID("", id) != nil {
		return Login{}, errNoLogin
	}
	row, err := s.db.Q.GetLogin(ctx, id)
	if errors.Is(err, pgx.ErrNoRows) {
		err = errNoLogin
	}
	return Login{row.ID, row.AgentID, row.Machine, row.Address, row.PersonID}, err
}

// ConfirmLogin lets the terminal that shows code act as agent, in by's name.
func (s *Store) ConfirmLogin(ctx context.Context, by identity.Person, l Login, agent, code string) error {
	agent = cmp.Or(l.Agent, agent)
	open, err := s.AgentsOpenTo(ctx, by)
	switch {
	case err != nil || l.ConfirmedBy == by.ID:
		return err
	case agent == "":
		return fault.Incomplete("agent_required", "Choose an agent.").At("/agent")
	case !slices.Contains(open, agent):
		return errNotOpen
	}
	try, err := s.db.Q.TryLoginCode(ctx, codeIn(code), l.ID)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errNoLogin
	case err != nil:
		return fmt.Errorf("check a login's code: %w", err)
	case !try.Matches:
		return fault.Incomplete("wrong_code", "That is not the code in the terminal. Tries left: %d.", try.TriesLeft).At("/code")
	}
	row, err := s.db.Q.GetLogin(ctx, l.ID)
	if err != nil {
		return database.OrNotFound(err, "login")
	}
	row.AgentID, row.PersonID, row.ProviderSession = agent, by.ID, by.ProviderSession
	confirmed, err := s.db.Q.ConfirmLogin(ctx, db.ConfirmLoginParams{
		ID: row.ID, AgentID: row.AgentID, PersonID: row.PersonID, ProviderSession: row.ProviderSession, Seal: new(s.sealOf(row)),
	})
	if err == nil && confirmed == 0 {
		return errNoLogin
	}
	return err
}

// sealOf keeps whoever can write to the database from confirming a login in someone's name.
func (s *Store) sealOf(l db.Login) keyring.Tag {
	return s.writer.DigestKey().Tag("login", l.Hash, []byte(l.AgentID), []byte(l.PersonID), []byte(l.ProviderSession), fmt.Append(nil, l.ExpiresAt.Unix()))
}

// DenyLogin ends a login, unless someone else has confirmed it or its terminal has collected the credential.
func (s *Store) DenyLogin(ctx context.Context, by identity.Person, l Login) error {
	denied, err := s.db.Q.DenyLogin(ctx, l.ID, by.ID)
	if err == nil && denied == 0 {
		return errNoLogin
	}
	return err
}

// Issued is a new personal credential.
type Issued struct{ Secret, Agent, Person string }

// RedeemLogin gives the terminal its credential, once.
func (s *Store) RedeemLogin(ctx context.Context, deviceCode string, life time.Duration) (Issued, error) {
	login, err := s.db.Q.GetLoginByHash(ctx, hashSecret(deviceCode))
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return Issued{}, errLoginExpired
	case err != nil:
		return Issued{}, fmt.Errorf("read the login: %w", err)
	case login.TriesLeft == 0:
		return Issued{}, errLoginDenied
	case login.Seal == nil:
		return Issued{}, ErrLoginPending
	case *login.Seal != s.sealOf(login):
		return Issued{}, errLoginDenied
	}
	key, secret, err := mint(NewKey{Agent: login.AgentID, Label: login.Machine, Life: life})
	if err != nil {
		return Issued{}, err
	}
	err = s.writer.Change(ctx, func(tx *writer.SQLTx) (err error) {
		if key.holder, err = spendLogin(ctx, tx, login); err != nil {
			return err
		}
		if err := tx.Q.ForgetEndedCredentials(ctx); err != nil {
			return err
		}
		return addKey(ctx, tx, key.holder.Actor(), key)
	})
	return Issued{secret, key.Agent, cmp.Or(key.holder.Email, key.holder.Label())}, err
}

// spendLogin returns who confirmed the login, if they may still have a credential.
func spendLogin(ctx context.Context, tx *writer.SQLTx, login db.Login) (identity.Person, error) {
	p, personErr := people.Trusted(ctx, tx, login.PersonID)
	spent, spendErr := tx.Q.EndLogin(ctx, login.ID)
	held := 0
	for _, key := range tx.Settings.APIKeys {
		if key.HolderID() == p.ID && !key.ExpiredAt(tx.Now) {
			held++
		}
	}
	switch err := errors.Join(personErr, spendErr); {
	case err != nil:
		return p, err
	case spent == 0:
		return p, errLoginExpired
	case p.Inactive || !p.InAny(tx.Settings.Agents[login.AgentID].Groups):
		return p, errLoginDenied.Saying("%s", errNotOpen.Message)
	case held >= maxCredentials:
		return p, errLoginDenied.Saying("You have reached the limit of %d credentials. Revoke some on the page /credentials.", maxCredentials)
	}
	p.ProviderSession = login.ProviderSession
	return p, nil
}
