package writer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// Settings is what admins have set, as of one version. It is never changed. Work outside
// the lock may assume the cached one; Tx.Settings is the one that holds.
type Settings struct {
	Version       int64
	Policy        *policy.Policy
	PolicyVersion int32 // 0 until one is published
	Agents        map[string]db.SettingsAgentsRow
	APIKeys       map[string]identity.Key // by id
	Grants        []identity.Grant
	Deactivated   map[string]bool // by person id
	Passkeys      []passkey.Key   // removed and waiting ones too
	Switches      db.Switch
	Keys          map[keyring.Purpose]*keyring.Key

	rows       settingRows
	signing    map[string][]passkey.Key // those in force, by person id
	keysByHash map[[sha256.Size]byte]identity.Key
}

// settingRows is all that Settings is made from. A table that is read here is a setting, and is bound to the head.
// What is bound is the names and values of the columns, so they may depend on no clock. Each value
// that a Change gives one must be an argument of its statements, or have been passed to Vouch.
type settingRows struct {
	Policy      db.SettingsPolicyRow    `table:"policies"`
	Agents      []db.SettingsAgentsRow  `table:"agents"`
	APIKeys     []db.SettingsKeysRow    `table:"api_keys"`
	Grants      []db.SettingsGrantsRow  `table:"grants"`
	Holders     []db.SettingsHoldersRow `table:"people who hold credentials"`
	Deactivated []string                `table:"people who are deactivated"`
	Passkeys    []db.Passkey            `table:"passkeys"`
	Switches    db.Switch               `table:"switches"`
	ServerKeys  []db.ServerKey          `table:"server_keys"`

	KeyCreators []db.SettingsKeyCreatorsRow `table:"-"` // only for show
}

func readSettingRows(ctx context.Context, q *db.Queries) (rows settingRows, err error) {
	var errs [10]error
	if rows.Policy, errs[0] = q.SettingsPolicy(ctx); errors.Is(errs[0], pgx.ErrNoRows) {
		errs[0] = nil
	}
	rows.Agents, errs[1] = q.SettingsAgents(ctx)
	rows.APIKeys, errs[2] = q.SettingsKeys(ctx)
	rows.Grants, errs[3] = q.SettingsGrants(ctx)
	rows.Switches, errs[4] = q.SettingsSwitches(ctx)
	rows.ServerKeys, errs[5] = q.ServerKeys(ctx)
	rows.Deactivated, errs[6] = q.SettingsDeactivated(ctx)
	rows.Holders, errs[7] = q.SettingsHolders(ctx)
	rows.KeyCreators, errs[8] = q.SettingsKeyCreators(ctx)
	rows.Passkeys, errs[9] = q.SettingsPasskeys(ctx)
	if err := errors.Join(errs[:]...); err != nil {
		return rows, fmt.Errorf("read the settings: %w", err)
	}
	return rows, nil
}

// CachedSettings returns the settings as this server last saw them.
func (w *Writer) CachedSettings(ctx context.Context) (*Settings, error) {
	if cached := w.cached.Load(); cached != nil {
		return cached, nil
	}
	return w.FreshSettings(ctx)
}

// FreshSettings returns the settings that hold now.
func (w *Writer) FreshSettings(ctx context.Context) (*Settings, error) {
	now, err := w.db.Q.SettingsVersion(ctx)
	if err != nil {
		return nil, Unavailable(err)
	}
	return w.SettingsAt(ctx, now.SettingsID)
}

// SettingsAt returns the cached settings if they are of version, which must have been read before.
func (w *Writer) SettingsAt(ctx context.Context, version int64) (set *Settings, err error) {
	if cached := w.cached.Load(); cached != nil && cached.Version == version {
		return cached, nil
	}
	var altered []ledger.Tampering
	err = database.ReadSnapshot(ctx, w.db.Quick, func(tx pgx.Tx) (err error) {
		set, altered, err = w.loadSettings(ctx, db.New(tx))
		return err
	})
	if err == nil && altered != nil {
		return nil, w.refuseSettings(altered)
	}
	return set, err
}

// loadSettings returns nothing but the keys of settings that have been altered.
func (w *Writer) loadSettings(ctx context.Context, q *db.Queries) (set *Settings, altered []ledger.Tampering, err error) {
	rows, bound, altered, err := w.readBound(ctx, q)
	if err != nil {
		return nil, nil, err
	}
	if altered != nil {
		keys, err := w.loadKeys(rows.ServerKeys)
		return &Settings{Keys: keys}, altered, err
	}
	if set, err = w.settingsOf(rows, bound.id); err == nil {
		w.cached.Store(set)
	}
	return set, nil, err
}

// refuseSettings counts as a halt, which ends by itself once the rows are as they were.
func (w *Writer) refuseSettings(altered []ledger.Tampering) error {
	for _, t := range altered {
		_ = w.Refuse(t)
	}
	return ErrHalted.Saying("Nothing can be done, because the settings have been tampered with (%s). Until that is undone, "+
		"every agent is refused. Compare the table with what the ledger records, or restore a backup.", altered[0])
}

func (w *Writer) settingsOf(rows settingRows, version int64) (set *Settings, err error) {
	set = &Settings{
		Version: version, PolicyVersion: rows.Policy.Version, Switches: rows.Switches, rows: rows,
		Agents: map[string]db.SettingsAgentsRow{}, APIKeys: map[string]identity.Key{}, keysByHash: map[[sha256.Size]byte]identity.Key{},
	}
	if set.Keys, err = w.loadKeys(rows.ServerKeys); err != nil {
		return nil, err
	}
	if old := w.cached.Load(); old != nil && bytes.Equal(old.rows.Policy.Source, rows.Policy.Source) {
		set.Policy = old.Policy
	} else if set.Policy, err = policy.Compile(rows.Policy.Source); err != nil {
		return nil, fmt.Errorf("compile policy version %d: %v", set.PolicyVersion, err) //nolint:errorlint // not the caller's fault
	} else {
		set.Policy.TagWith(set.Keys[keyring.Digest])
	}
	for _, agent := range rows.Agents {
		set.Agents[agent.ID] = agent
	}
	set.addKeys(rows)
	for _, grant := range rows.Grants {
		set.Grants = append(set.Grants, identity.Grant(grant))
	}
	set.Deactivated = make(map[string]bool, len(rows.Deactivated))
	for _, id := range rows.Deactivated {
		set.Deactivated[id] = true
	}
	return set, set.readPasskeys()
}

func (set *Settings) readPasskeys() error {
	set.Passkeys, set.signing = make([]passkey.Key, len(set.rows.Passkeys)), map[string][]passkey.Key{}
	for i, row := range set.rows.Passkeys {
		key := &set.Passkeys[i]
		if err := json.Unmarshal(row.State, key); err != nil {
			return fmt.Errorf("read a passkey: %w", err)
		}
		if key.InForce() {
			set.signing[key.PersonID] = append(set.signing[key.PersonID], *key)
		}
	}
	return nil
}

// WithRoles returns p with the roles and the passkeys that they hold under these settings.
func (set *Settings) WithRoles(p identity.Person) identity.Person {
	p.Inactive = p.Inactive || set.Deactivated[p.ID]
	p.Passkeys = set.signing[p.ID]
	return p.Under(set.Grants)
}

// Stopped reports whether the stop switch covers an agent.
func (set *Settings) Stopped(agentID string) bool {
	return set.Switches.AgentsStopped || set.Agents[agentID].Stopped
}
