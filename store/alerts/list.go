package alerts

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// Alert is an alert, with the agent and the session of the entry that raised it.
type Alert = db.ListAlertsRow

// AlertEntry is an entry that an alert links to.
type AlertEntry = db.AlertEntriesRow

// Alerts returns at most limit alerts, from the id newest downwards.
func (s *Store) Alerts(ctx context.Context, onlyOpen bool, newest int64, limit int32) ([]Alert, error) {
	alerts, err := s.db.Q.ListAlerts(ctx, newest, onlyOpen, limit)
	if err != nil {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	return alerts, nil
}

// OpenAlerts counts the alerts that nobody has acknowledged.
func (s *Store) OpenAlerts(ctx context.Context) (int64, error) { return s.db.Q.CountOpenAlerts(ctx) }

// Detail is an alert with all that its page shows.
type Detail struct {
	Alert
	Entries []AlertEntry
	Note    string // of whoever acknowledged it
	Cause   string // of its latest entry, if that is a stall, a witness's trouble or tampering

	ChangedRules []policy.ChangedRule // of the alert at an upgrade
}

func getAlert(ctx context.Context, q *db.Queries, id int64) (Alert, error) {
	found, err := q.ListAlerts(ctx, id, false, 1)
	if len(found) == 0 || found[0].Alert.ID != id {
		return Alert{}, cmp.Or[error](err, fault.NotFound("alert"))
	}
	return found[0], nil
}

// Alert returns one alert.
func (s *Store) Alert(ctx context.Context, id int64) (d Detail, err error) {
	if d.Alert, err = getAlert(ctx, s.db.Q, id); err != nil {
		return d, err
	}
	d.Entries, err = s.db.Q.AlertEntries(ctx, d.Alert.Alert.Links)
	if last := len(d.Entries) - 1; last >= 0 {
		d.Cause, err = s.causeOf(ctx, d.Entries[last])
	}
	if len(d.Entries) > 0 && d.Entries[0].Kind == string(ledger.KindChange) && err == nil {
		d.ChangedRules, err = s.changedRulesAt(ctx, d.Entries[0].Idx)
	}
	if index := d.Alert.Alert.AcknowledgedIdx; index != nil && err == nil {
		d.Note, err = s.textAt(ctx, *index, "comment")
	}
	return d, err
}

func (s *Store) causeOf(ctx context.Context, entry AlertEntry) (string, error) {
	kind := ledger.Kind(entry.Kind)
	if kind == ledger.KindStall || kind == ledger.KindWitness {
		return s.textAt(ctx, entry.Idx, "error")
	}
	if kind != ledger.KindTamper {
		return "", nil
	}
	record, err := s.recordAt(ctx, entry.Idx)
	if record == nil {
		return "", err
	}
	var found ledger.Tampering
	err = json.Unmarshal(record, &found)
	return "In " + found.Error() + ". An admin should run `countersign ledger check`, and find out who can write to the database.", err
}

func (s *Store) textAt(ctx context.Context, index int64, member string) (string, error) {
	record, err := s.recordAt(ctx, index)
	return canon.Text(canon.Member(record, member)), err
}

func (s *Store) changedRulesAt(ctx context.Context, index int64) (rules []policy.ChangedRule, err error) {
	record, err := s.recordAt(ctx, index)
	if listed := canon.Member(record, "changed_rules"); listed != nil {
		err = json.Unmarshal(listed, &rules)
	}
	return rules, err
}

// recordAt returns nothing for an entry that a rollback has cut off.
func (s *Store) recordAt(ctx context.Context, index int64) ([]byte, error) {
	record, err := s.writer.RecordAt(ctx, index)
	if fault.From(err) != nil {
		return nil, nil
	}
	return record, err
}

// AcknowledgeAlert records that someone has seen to an alert. The first to do so counts.
func (s *Store) AcknowledgeAlert(ctx context.Context, by identity.Person, id int64, comment string) error {
	if err := approvals.CheckNote(comment); err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		acknowledged, err := tx.Q.AcknowledgeAlert(ctx, db.AcknowledgeAlertParams{ID: id, Person: by.ID, At: tx.Now, Idx: tx.Next()})
		if err != nil {
			return err
		}
		if acknowledged == 0 {
			return fault.Conflict("already_acknowledged", "The alert has already been acknowledged, so your note was not saved.")
		}
		a, err := getAlert(ctx, tx.Q, id)
		if err != nil {
			return err
		}
		record := recordOf("acknowledged", a)
		record.Comment = approvals.MaskComment(tx.Tx, comment)
		tx.Record(ledger.KindAlert, by.Actor(), record)
		return nil
	})
}
