package writer

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/policy"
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
	Switches      db.Switch
	Keys          map[keyring.Purpose]*keyring.Key

	rows       settingRows
	keysByHash map[[sha256.Size]byte]identity.Key
}

// settingRows is all that Settings is made from. A table that is read here is a setting, and needs nothing more.
type settingRows struct {
	Policy      db.SettingsPolicyRow
	Agents      []db.SettingsAgentsRow
	APIKeys     []db.SettingsKeysRow
	Grants      []db.SettingsGrantsRow
	Holders     []db.SettingsHoldersRow
	Deactivated []string
	Switches    db.Switch
	ServerKeys  []db.ServerKey
}

func readSettingRows(ctx context.Context, q *db.Queries) (rows settingRows, err error) {
	var errs [8]error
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
	return w.SettingsAt(ctx, w.db.Q, now.SettingsVersion)
}

// SettingsAt returns the cached settings if they are of version, which must have been read before.
func (w *Writer) SettingsAt(ctx context.Context, q *db.Queries, version int64) (*Settings, error) {
	if cached := w.cached.Load(); cached != nil && cached.Version == version {
		return cached, nil
	}
	rows, err := readSettingRows(ctx, q)
	if err != nil {
		return nil, err
	}
	fresh, err := w.settingsOf(rows, version)
	if err == nil {
		w.cached.Store(fresh)
	}
	return fresh, err
}

// rereadSettings gives tx the settings as it has left them. If they differ, they get a new
// version, which makes every server read them again before its next write.
func (w *Writer) rereadSettings(ctx context.Context, tx *SQLTx) error {
	rows, err := readSettingRows(ctx, tx.Q)
	if err == nil && !reflect.DeepEqual(rows, tx.Settings.rows) {
		tx.Settings, err = w.settingsOf(rows, rand.Int64()) // a counter could repeat after a restore
	}
	return err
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
	return set, nil
}

// WithRoles returns p with the roles that they hold under these settings.
func (set *Settings) WithRoles(p identity.Person) identity.Person {
	p.Inactive = p.Inactive || set.Deactivated[p.ID]
	return p.Under(set.Grants)
}

// Stopped reports whether the stop switch covers an agent.
func (set *Settings) Stopped(agentID string) bool {
	return set.Switches.AgentsStopped || set.Agents[agentID].Stopped
}
