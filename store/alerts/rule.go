package alerts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/alert"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// AlertRule is a saved rule.
type AlertRule struct {
	alert.Rule
	ID      int64
	Enabled bool

	// Only AlertRules sets these.
	Flaw                    string // why it could not be saved today
	Failures, LatestFailure int64  // how many entries it could not be evaluated on, and the last of them
}

// Troubled reports whether a rule that is on may be missing what it was written for.
func (r AlertRule) Troubled() bool { return r.Enabled && (r.Flaw != "" || r.Failures > 0) }

func alertRuleOf(row db.AlertRule) AlertRule {
	return AlertRule{ID: row.ID, Enabled: row.Enabled, Rule: alert.Rule{
		Name: row.Name, Condition: row.Condition, Threshold: int(row.Threshold),
		Window: time.Duration(row.WindowSeconds) * time.Second, GroupBy: row.GroupBy, Mandatory: row.Mandatory,
	}}
}

// AlertRules returns every rule, oldest first.
func (s *Store) AlertRules(ctx context.Context) ([]AlertRule, error) {
	rows, rulesErr := s.db.Q.ListAlertRules(ctx)
	failures, failuresErr := s.db.Q.ListAlertRuleFailures(ctx)
	if err := errors.Join(rulesErr, failuresErr); err != nil {
		return nil, fmt.Errorf("read the alert rules: %w", err)
	}
	rules := make([]AlertRule, len(rows))
	for i, row := range rows {
		rules[i] = alertRuleOf(row)
		rules[i].Flaw = s.flawOf(row)
		if at := slices.IndexFunc(failures, func(f db.AlertRuleFailure) bool { return f.RuleID == row.ID }); at >= 0 {
			rules[i].Failures, rules[i].LatestFailure = failures[at].Failures, failures[at].LatestIdx
		}
	}
	return rules, nil
}

// flawOf compiles each revision once, since pages ask.
func (s *Store) flawOf(row db.AlertRule) string {
	version := ruleVersion{row.ID, row.Revision}
	if known, ok := s.flaws.Load(version); ok {
		return known.(string)
	}
	flaw := ""
	if _, err := alert.Compile(alertRuleOf(row).Rule); fault.From(err) != nil {
		flaw = fault.From(err).Message
	}
	s.flaws.Store(version, flaw)
	return flaw
}

// AlertRule returns one rule.
func (s *Store) AlertRule(ctx context.Context, id int64) (AlertRule, error) {
	row, err := s.db.Q.GetAlertRule(ctx, id)
	return alertRuleOf(row), database.OrNotFound(err, "alert rule")
}

// alertRuleChange is the record of a change to a rule, and the payload of a request for one.
type alertRuleChange struct {
	Change        string   `json:"change"`
	ID            int64    `json:"rule_id,omitzero"`
	Name          string   `json:"name"`
	Condition     string   `json:"condition"`
	Threshold     int32    `json:"threshold"`
	WindowSeconds int32    `json:"window_seconds"`
	GroupBy       []string `json:"group_by"`
	Enabled       bool     `json:"enabled"`
}

const alertRuleRemoved = "alert_rule_removed"

func (r AlertRule) change(what string) alertRuleChange {
	return alertRuleChange{what, r.ID, r.Name, r.Condition, int32(r.Threshold), int32(r.Window / time.Second), append([]string{}, r.GroupBy...), r.Enabled}
}

func (r AlertRule) describe() string {
	return fmt.Sprintf("name: %s\ncondition: %s\nthreshold: %d\nwindow: %s\ngrouped by: %s\non: %t",
		r.Name, r.Condition, r.Threshold, r.Window, strings.Join(r.GroupBy, ", "), r.Enabled)
}

// AddAlertRule applies a rule to the entries from now on.
func (s *Store) AddAlertRule(ctx context.Context, by identity.Person, r alert.Rule) error {
	if _, err := alert.Compile(r); err != nil {
		return err
	}
	c := AlertRule{Rule: r, Enabled: true}.change("alert_rule_added")
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if err := checkRuleName(ctx, tx, c); err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by.Actor(), c)
		return tx.Q.AddAlertRule(ctx, db.AddAlertRuleParams{
			Name: c.Name, Condition: c.Condition, Threshold: c.Threshold, WindowSeconds: c.WindowSeconds, GroupBy: c.GroupBy,
		})
	})
}

func checkRuleName(ctx context.Context, tx *writer.SQLTx, c alertRuleChange) error {
	rules, err := tx.Q.ListAlertRules(ctx)
	if slices.ContainsFunc(rules, func(other db.AlertRule) bool { return other.Name == c.Name && other.ID != c.ID }) {
		return fault.Conflict("name_taken", "There is already a rule of that name.").At("/name")
	}
	return err
}

// Any change to a rule may silence it, so each needs four eyes.
var changeAlertRule = approvals.Declare(approvals.Control[alertRuleChange]{
	Name: "change_alert_rule",
	State: func(ctx context.Context, tx *writer.SQLTx, target string) (any, error) {
		id, _ := strconv.ParseInt(target, 10, 64) // we wrote it
		row, err := tx.Q.GetAlertRule(ctx, id)
		if row.Mandatory {
			return nil, fault.Forbidden("rule_mandatory", "This rule is always on, and cannot be changed.")
		}
		return row.Revision, database.OrNotFound(err, "alert rule")
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, c alertRuleChange) error {
		if err := checkRuleName(ctx, tx, c); err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by, c)
		if c.Change == alertRuleRemoved {
			return tx.Q.RemoveAlertRule(ctx, c.ID)
		}
		return tx.Q.UpdateAlertRule(ctx, db.UpdateAlertRuleParams{
			ID: c.ID, Name: c.Name, Condition: c.Condition, Threshold: c.Threshold,
			WindowSeconds: c.WindowSeconds, GroupBy: c.GroupBy, Enabled: c.Enabled,
		})
	},
})

// ChangeAlertRule replaces a rule, which then starts counting afresh.
func (s *Store) ChangeAlertRule(ctx context.Context, by identity.Person, was, r AlertRule) (requestID string, err error) {
	if _, err := alert.Compile(r.Rule); err != nil && (r.Enabled || r.Condition != was.Condition) { // a flawed rule can be turned off
		return "", err
	}
	r.ID = was.ID
	return approvals.Propose(ctx, s.approvals, by, changeAlertRule, approvals.Proposal[alertRuleChange]{
		Target: strconv.FormatInt(r.ID, 10), Payload: r.change("alert_rule_changed"),
		Shown: approval.ShownChange{Title: "Change the alert rule " + was.Name, Before: was.describe(), After: r.describe()},
	})
}

// RemoveAlertRule removes a rule. Its alerts stay.
func (s *Store) RemoveAlertRule(ctx context.Context, by identity.Person, r AlertRule) (requestID string, err error) {
	return approvals.Propose(ctx, s.approvals, by, changeAlertRule, approvals.Proposal[alertRuleChange]{
		Target: strconv.FormatInt(r.ID, 10), Payload: r.change(alertRuleRemoved),
		Shown: approval.ShownChange{Title: "Remove the alert rule " + r.Name, Before: r.describe()},
	})
}
