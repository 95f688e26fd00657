package policies

import (
	"context"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/writer"
)

// meaningChange is the record that an alert is raised on.
type meaningChange struct {
	Change  string               `json:"change"`
	Version int32                `json:"version"`
	Rules   []policy.ChangedRule `json:"changed_rules"`
}

// NoteUpgrade records, once after an upgrade, the rules in force that the first release read otherwise.
func (s *Store) NoteUpgrade(ctx context.Context) error {
	if due, err := s.db.Q.PolicyUpgradeIsDue(ctx); err != nil || !due {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		taken, err := tx.Q.TakePolicyUpgrade(ctx)
		if changed := tx.Settings.Policy.ChangedRules(); taken > 0 && len(changed) > 0 {
			tx.Record(ledger.KindChange, identity.System(), meaningChange{"policy_meaning_changed", tx.Settings.PolicyVersion, changed})
		}
		return err
	})
}
