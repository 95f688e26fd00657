package delivery

import (
	"bytes"
	"context"
	"fmt"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

var errFromFile = fault.Conflict("set_by_file", "This destination comes from the server's destinations file. Change it there.")

// newSettings is how a destination is to be reached from now on.
type newSettings struct {
	Change string    `json:"change"`
	Kind   sink.Kind `json:"kind"`
	Host   string    `json:"host"`
	Sealed []byte    `json:"sealed"`
	Was    []byte    `json:"was"` // the sealed settings that it was made from
}

// Any setting can lead elsewhere: a Datadog key alone names the account.
var replacement = approvals.Declare(approvals.Control[newSettings]{
	Name: "replace_destination_settings",
	State: func(ctx context.Context, tx *writer.SQLTx, id string) (any, error) {
		row, err := tx.Q.GetDestination(ctx, id)
		if row.FromFile {
			return nil, errFromFile
		}
		return canon.Digest(row.Sealed), database.OrNotFound(err, "destination")
	},
	Apply: reconfigure,
})

// ReplaceSettings changes how a destination is reached, under four eyes. It keeps its place in the ledger.
func (s *Store) ReplaceSettings(ctx context.Context, by identity.Person, d Destination, r sink.Replacement) (requestID string, err error) {
	row, err := s.db.Q.GetDestination(ctx, d.ID)
	if err != nil {
		return "", database.OrNotFound(err, "destination")
	}
	was, err := s.unsealConfig(row)
	if err != nil {
		return "", err
	}
	config, changed, err := was.Replace(r)
	if err == nil {
		err = checkConfig(d.Purpose, config)
	}
	if err != nil {
		return "", err
	}
	next := newSettings{Change: "destination_changed", Kind: config.Kind, Host: config.Host(), Was: row.Sealed}
	if was.Secret = config.Secret; was == config {
		next.Change = "destination_secret_replaced"
	}
	if next.Sealed, err = s.sealConfig(d.ID, config); err != nil {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, replacement, approvals.Proposal[newSettings]{Target: d.ID, Payload: next, Shown: approval.ShownChange{
		Title:  fmt.Sprintf("Change the %s %s", purposeNouns[d.Purpose], d.Name),
		Before: fmt.Sprintf("%s at %s", d.Kind.Label(), d.Host),
		After:  fmt.Sprintf("%s at %s, with a change of: %s. Ask the proposer whose account that leads to.", d.Kind.Label(), next.Host, strings.Join(changed, ", ")),
	}})
}

func reconfigure(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, next newSettings) error {
	row, err := tx.Q.RestartDestination(ctx, id)
	if err != nil {
		return err
	}
	if !bytes.Equal(row.Sealed, next.Was) {
		return fault.Conflict("destination_moved", "The destination has changed meanwhile.")
	}
	row.Kind, row.Host = string(next.Kind), next.Host
	recordDestination(tx, by, next.Change, row, nil)
	return tx.Q.ReconfigureDestination(ctx, db.ReconfigureDestinationParams{
		ID: id, Kind: row.Kind, Host: row.Host, Sealed: next.Sealed, FromFile: by.Type == identity.ActorCommand,
	})
}
