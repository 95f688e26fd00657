package alerts

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/alert"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

const (
	alertCursor = "alert rules"
	alertStep   = 20_000
)

// AlertWatch applies the alert rules to new entries. It is for one goroutine.
type AlertWatch struct {
	store    *Store
	compiled map[ruleVersion]*alert.Matcher
}

type ruleVersion struct {
	id       int64
	revision int32
}

// WatchAlerts returns a watch, which keeps the rules compiled between steps.
func (s *Store) WatchAlerts() *AlertWatch { return &AlertWatch{store: s} }

// Step reads on along the ledger, and reports whether there was anything to read.
// Alerts and what the rules remember commit with the cursor, so none is raised twice.
func (w *AlertWatch) Step(ctx context.Context) (next int64, moved bool, err error) {
	return w.store.writer.Follow(ctx, alertCursor, alertStep, func(tx pgx.Tx, from, to int64) (int64, error) {
		q := db.New(tx)
		versions, matchers, err := w.rules(ctx, q)
		if err != nil {
			return from, err
		}
		found, err := scanForHits(ctx, tx, matchers, from, to, alert.Lateness)
		for i := 0; err == nil && i < len(found); i++ {
			err = errors.Join(saveHits(ctx, q, versions[i], matchers[i].Rule, found[i].hits), saveFailures(ctx, q, versions[i], found[i]))
		}
		return to, err
	})
}

func (w *AlertWatch) rules(ctx context.Context, q *db.Queries) (versions []ruleVersion, matchers []*alert.Matcher, err error) {
	rows, err := q.ListAlertRules(ctx)
	if err != nil {
		return nil, nil, err
	}
	compiled := map[ruleVersion]*alert.Matcher{}
	for _, row := range rows {
		if !row.Enabled {
			continue
		}
		version := ruleVersion{row.ID, row.Revision}
		if compiled[version] = w.compiled[version]; compiled[version] == nil {
			if compiled[version], err = alert.CompileSaved(alertRuleOf(row).Rule); err != nil {
				return nil, nil, fmt.Errorf("compile the alert rule %q: %w", row.Name, err)
			}
		}
		versions, matchers = append(versions, version), append(matchers, compiled[version])
	}
	w.compiled = compiled
	return versions, matchers, nil
}

func saveFailures(ctx context.Context, q *db.Queries, version ruleVersion, found ruleHits) error {
	if found.failures == 0 {
		return nil
	}
	return q.AddAlertRuleFailures(ctx, db.AddAlertRuleFailuresParams{
		RuleID: version.id, Revision: version.revision, Failures: int64(found.failures), LatestIdx: found.lastFailed,
	})
}

// loadTracker returns a tracker with what the rule remembers of the groups that hits fall in.
func loadTracker(ctx context.Context, q *db.Queries, version ruleVersion, rule alert.Rule, hits []keyedHit) (*alert.Tracker, error) {
	keys := map[alert.Key]bool{alert.StormKey: true}
	for _, hit := range hits {
		keys[hit.key] = true
	}
	remembered, err := q.LoadAlertGroups(ctx, version.id, version.revision, slices.Collect(maps.Keys(keys)))
	if err != nil {
		return nil, err
	}
	tracker := alert.NewTracker(rule)
	var triggers []int64
	for _, row := range remembered {
		group := new(alert.Group)
		if err := json.Unmarshal(row.State, group); err != nil {
			return nil, err
		}
		tracker.Groups[row.Key], triggers = group, append(triggers, group.Trigger)
	}
	acknowledged, err := q.AcknowledgedAmong(ctx, version.id, triggers)
	for _, row := range acknowledged {
		tracker.Acknowledged[row.TriggerIdx] = row.AcknowledgedIdx
	}
	return tracker, err
}

func saveHits(ctx context.Context, q *db.Queries, version ruleVersion, rule alert.Rule, hits []keyedHit) error {
	if len(hits) == 0 {
		return nil
	}
	tracker, err := loadTracker(ctx, q, version, rule, hits)
	if err != nil {
		return err
	}
	for _, hit := range hits {
		tracker.Observe(hit.key, hit.Hit)
	}

	groups := db.SaveAlertGroupsParams{RuleID: version.id, Revision: version.revision}
	for key, group := range tracker.Groups {
		state, err := json.Marshal(group)
		if err != nil {
			return err
		}
		groups.Keys, groups.States = append(groups.Keys, key), append(groups.States, state)
		groups.ForgetAts = append(groups.ForgetAts, group.LastAt.Add(rule.Memory()))
	}
	if err := q.SaveAlertGroups(ctx, groups); err != nil {
		return err
	}
	return saveFindings(ctx, q, version.id, tracker)
}

func saveFindings(ctx context.Context, q *db.Queries, ruleID int64, tracker *alert.Tracker) (err error) {
	for _, f := range tracker.Findings {
		if f.New {
			err = q.AddAlert(ctx, db.AddAlertParams{
				RuleID: ruleID, TriggerIdx: f.Trigger, RuleName: tracker.Rule.Name, Storm: f.Storm,
				Matches: int64(f.Count), Links: f.Links,
			})
		} else {
			err = q.ExtendAlert(ctx, db.ExtendAlertParams{
				RuleID: ruleID, TriggerIdx: f.Trigger, Matches: int64(f.Count), Links: f.Links, MaxLinks: alert.MaxLinks,
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// alertRecord is the record of an alert entry. It names the session that raised it, so that a hold on that keeps it.
type alertRecord struct {
	What      string  `json:"what"` // raised or acknowledged
	AlertID   int64   `json:"alert_id"`
	Rule      string  `json:"rule"`
	AgentID   string  `json:"agent_id,omitempty"`
	SessionID string  `json:"session_id,omitempty"`
	Entries   []int64 `json:"entries,omitempty"`
	Comment   string  `json:"comment,omitempty"`
}

func recordOf(what string, a Alert) alertRecord {
	return alertRecord{What: what, AlertID: a.Alert.ID, Rule: a.Alert.RuleName, AgentID: a.Agent, SessionID: a.Session}
}

// AnnounceAlerts records new alerts in the ledger, from where streams and channels carry them.
func (s *Store) AnnounceAlerts(ctx context.Context) error {
	if waiting, err := s.db.Q.AnyUnannouncedAlert(ctx); err != nil || !waiting {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		alerts, err := tx.Q.UnannouncedAlerts(ctx)
		for _, a := range alerts {
			record := recordOf("raised", Alert{Alert: a.Alert, Agent: a.Agent, Session: a.Session})
			record.Entries = a.Alert.Links
			_ = tx.Later.NoteAlertAnnounced(ctx, tx.Record(ledger.KindAlert, identity.System(), record), a.Alert.ID)
		}
		return err
	})
}

// ForgetAlertGroups drops what the rules remember of groups that have gone quiet.
func (s *Store) ForgetAlertGroups(ctx context.Context) error {
	return s.db.Q.ForgetAlertGroups(ctx, alertCursor)
}
