package policies

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var (
	// ErrPolicyMoved refuses a draft that would silently undo someone else's change.
	ErrPolicyMoved = fault.Conflict("policy_changed", "Another version was published after you began. Look at the differences, then publish again.")
	errPolicySame  = fault.Conflict("policy_unchanged", "This is the policy already in force, so there is nothing to publish.")
)

// PolicyDraft is a policy that an admin wants in force.
type PolicyDraft struct {
	Source   string `json:"source"`
	BasedOn  int32  `json:"based_on"`          // the version in force when the draft was begun
	Restores int32  `json:"restores,omitzero"` // of a roll-back, the version that it brings back
}

var policyControl = approvals.Declare(approvals.Control[PolicyDraft]{
	Name: "publish_policy",
	State: func(ctx context.Context, tx *writer.SQLTx, _ string) (any, error) {
		return tx.Q.LatestPolicyVersion(ctx)
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, draft PolicyDraft) error {
		if draft.BasedOn != tx.Settings.PolicyVersion {
			return ErrPolicyMoved
		}
		return publishPolicy(ctx, tx, by, draft)
	},
})

// PublishPolicy puts a draft in force, or returns the id of the request for a second admin to do so.
func (s *Store) PublishPolicy(ctx context.Context, by identity.Person, draft PolicyDraft) (requestID string, err error) {
	if draft.Source, err = checkedPolicy([]byte(draft.Source)); err != nil {
		return "", err
	}
	current, err := s.CurrentPolicy(ctx)
	switch {
	case err != nil:
		return "", err
	case draft.BasedOn != current.Version:
		return "", ErrPolicyMoved
	case draft.Source == current.Source:
		return "", errPolicySame
	}
	title := fmt.Sprintf("Publish policy version %d", current.Version+1)
	if draft.Restores > 0 {
		title = fmt.Sprintf("Roll the policy back to version %d", draft.Restores)
	}
	shown := approval.ShownChange{Title: title, Before: current.Source, After: draft.Source}
	fourEyes, err := s.approvals.FourEyes(ctx)
	if err == nil && fourEyes {
		shown.Findings, err = s.examine(ctx, draft.Source)
	}
	if err != nil {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, policyControl, approvals.Proposal[PolicyDraft]{Payload: draft, Shown: shown})
}

// PublishPolicyFile publishes file unless it is the file last given, so a restart does not undo the pages.
func (s *Store) PublishPolicyFile(ctx context.Context, file []byte) error {
	source, err := policy.Text(file)
	if err != nil {
		return err
	}
	_, unfit := checkedPolicy(file) // which is no reason to stop one that is published already
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		switch last, err := tx.Q.LastPolicyFile(ctx); {
		case err == nil && string(last) == source, err != nil && !errors.Is(err, pgx.ErrNoRows):
			return err
		case unfit != nil:
			return unfit
		}
		return publishPolicy(ctx, tx, identity.Command(), PolicyDraft{Source: source})
	})
}

// checkedPolicy returns the text of a policy file that compiles and passes its tests.
func checkedPolicy(file []byte) (string, error) {
	if _, err := policy.CheckFile(file, time.Now()); err != nil {
		return "", err
	}
	return policy.Text(file)
}

// policyChange is the record of a new version. It holds the text, so an export shows the rules that decided.
type policyChange struct {
	Change   string `json:"change"`
	Version  int32  `json:"version"`
	Restores int32  `json:"restores,omitzero"`
	Digest   string `json:"digest"`
	Source   string `json:"source"`
}

func publishPolicy(ctx context.Context, tx *writer.SQLTx, by identity.Actor, draft PolicyDraft) error {
	version, source := tx.Settings.PolicyVersion+1, []byte(draft.Source)
	index := tx.Record(ledger.KindChange, by, policyChange{"policy_published", version, draft.Restores, canon.Digest(source), draft.Source})
	return tx.Q.AddPolicy(ctx, db.AddPolicyParams{Version: version, Source: source, Author: by.ID, PublishedAt: tx.Now, Idx: index})
}

// PolicyVersion is one published policy. Version 0 is the empty policy that holds until the first.
type PolicyVersion struct {
	Version     int32
	Author      string // in words
	PublishedAt time.Time
	Index       int64
	Source      string // not in a history
}

// PolicyHistory returns at most limit versions, from newest down.
func (s *Store) PolicyHistory(ctx context.Context, newest, limit int32) ([]PolicyVersion, error) {
	rows, err := s.db.Q.PolicyVersions(ctx, newest, limit)
	if err != nil {
		return nil, fmt.Errorf("read the policy's history: %w", err)
	}
	versions := make([]PolicyVersion, len(rows))
	for i, row := range rows {
		versions[i] = PolicyVersion{Version: row.Version, Author: cmp.Or(row.Author, "the server's --policy flag"), PublishedAt: row.PublishedAt, Index: row.Idx}
	}
	return versions, nil
}

// PolicyVersion returns one version with its text.
func (s *Store) PolicyVersion(ctx context.Context, version int32) (PolicyVersion, error) {
	if version == 0 {
		return PolicyVersion{}, nil
	}
	source, err := s.db.Q.PolicySource(ctx, version)
	if err != nil {
		return PolicyVersion{}, database.OrNotFound(err, "policy version")
	}
	versions, err := s.PolicyHistory(ctx, version, 1)
	if err != nil {
		return PolicyVersion{}, err
	}
	versions[0].Source = string(source)
	return versions[0], nil
}

// CurrentPolicy returns the version in force.
func (s *Store) CurrentPolicy(ctx context.Context) (PolicyVersion, error) {
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return PolicyVersion{}, err
	}
	return s.PolicyVersion(ctx, set.PolicyVersion)
}
