package delivery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// NewDestination is a destination to add.
type NewDestination struct {
	Purpose string      `json:"purpose"`
	Name    string      `json:"name"` // for a callback, the agent's
	Config  sink.Config `json:"-"`
	History bool        `json:"history"` // a stream starts at the first entry, and not at the next
	Roles   []string    `json:"roles"`   // a chat or webhook channel carries the requests that wait for one of these
	Alerts  bool        `json:"alerts"`  // a channel carries alerts
}

// purposeNouns is what people call a destination of each purpose.
var purposeNouns = map[string]string{ForStream: "destination", ForChannel: "notification channel", ForCallback: "callback of agent"}

func (d NewDestination) check() error {
	switch {
	case d.Name == "":
		return fault.Incomplete("name_required", "Enter a name.").At("/name")
	case d.Purpose == ForChannel && d.Config.Kind != sink.Email && len(d.Roles) == 0 && !d.Alerts:
		return fault.Incomplete("nothing_to_carry", "Enter a role, or choose alerts, so that the channel has something to carry.").At("/roles")
	}
	for _, role := range d.Roles {
		if err := audit.CheckID("/roles", role); err != nil {
			return err
		}
	}
	if err := audit.CheckID("/name", d.Name); err != nil {
		return err
	}
	return checkConfig(d.Purpose, d.Config)
}

func checkConfig(purpose string, c sink.Config) (err error) {
	if purpose == ForStream {
		_, err = sink.NewStream(c)
	} else {
		_, err = sink.NewChannel(c)
	}
	return err
}

// destinationChange is the record of a change to a destination. Of its address it has only the host.
type destinationChange struct {
	Change  string `json:"change"`
	Purpose string `json:"purpose"`
	Name    string `json:"name"`
	Kind    string `json:"kind"`
	Host    string `json:"host"`
	From    *int64 `json:"from,omitzero"` // the index at which sending starts
}

func recordDestination(tx *writer.SQLTx, by identity.Actor, change string, d db.Destination, from *int64) {
	tx.Record(ledger.KindChange, by, destinationChange{change, d.Purpose, d.Name, d.Kind, d.Host, from})
}

// sealedDestination is a NewDestination as a request for it keeps it, with its settings encrypted.
type sealedDestination struct {
	NewDestination
	ID     string    `json:"id"`
	Kind   sink.Kind `json:"kind"`
	Host   string    `json:"host"`
	Sealed []byte    `json:"sealed"`
}

var addition = approvals.Declare(approvals.Control[sealedDestination]{
	Name: "add_destination",
	State: func(ctx context.Context, tx *writer.SQLTx, target string) (any, error) {
		purpose, name, _ := strings.Cut(target, " ")
		if _, known := tx.Settings.Agents[name]; purpose == ForCallback && !known {
			return nil, fault.Incomplete("unknown_agent", "Choose an agent.").At("/name")
		}
		existing, err := tx.Q.ListDestinations(ctx, purpose, "")
		if slices.ContainsFunc(existing, func(row db.ListDestinationsRow) bool { return row.Destination.Name == name }) {
			return nil, fault.Conflict("name_taken", "There is already a %s %s.", purposeNouns[purpose], name).At("/name")
		}
		return "absent", err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, d sealedDestination) error {
		return addDestination(ctx, tx, by, d)
	},
})

// AddDestination starts sending to a destination and returns its id, or also a request that a second admin must approve first.
func (s *Store) AddDestination(ctx context.Context, by identity.Person, d NewDestination) (id, requestID string, err error) {
	sealed, err := s.sealNew(d)
	if err != nil {
		return "", "", err
	}
	requestID, err = approvals.Propose(ctx, s.approvals, by, addition, approvals.Proposal[sealedDestination]{
		Target: d.Purpose + " " + d.Name, Payload: sealed,
		Shown: approval.ShownChange{Title: fmt.Sprintf("Add the %s %s", purposeNouns[d.Purpose], d.Name), After: sealed.describe()},
	})
	return sealed.ID, requestID, err
}

func (s *Store) sealNew(d NewDestination) (sealed sealedDestination, err error) {
	if err := d.check(); err != nil {
		return sealed, err
	}
	sealed = sealedDestination{NewDestination: d, ID: database.NewID("dst"), Kind: d.Config.Kind, Host: d.Config.Host()}
	sealed.Sealed, err = s.sealConfig(sealed.ID, d.Config)
	return sealed, err
}

func (d sealedDestination) describe() string {
	what := "the event of each of that agent's requests"
	switch {
	case d.Purpose == ForStream:
		what = "every record, and by a replay the earlier ones too"
	case d.Purpose == ForChannel && d.Kind == sink.Email:
		what = "everyone's notifications"
	case d.Purpose == ForChannel:
		what = "the requests that wait for: " + cmp.Or(strings.Join(d.Roles, ", "), "no role")
	}
	if d.Alerts {
		what += "; and alerts"
	}
	return fmt.Sprintf("%s at %s is sent %s. Ask the proposer whose account that is.", d.Kind.Label(), d.Host, what)
}

func addDestination(ctx context.Context, tx *writer.SQLTx, by identity.Actor, d sealedDestination) error {
	row, err := tx.Q.AddDestination(ctx, db.AddDestinationParams{
		ID: d.ID, Purpose: d.Purpose, Name: d.Name, CursorName: purposeNouns[d.Purpose] + " " + d.Name,
		Kind: string(d.Kind), Host: d.Host, Sealed: d.Sealed, FromFile: by.Type == identity.ActorCommand,
		Roles: append([]string{}, d.Roles...), Alerts: d.Alerts, RemindedThrough: tx.Now,
	})
	if err != nil {
		return err
	}
	from := tx.Next()
	if d.History {
		from = 0
	}
	recordDestination(tx, by, "destination_added", row, &from)
	return tx.Q.AddDestinationCursor(ctx, row.CursorName, from)
}

// changeDestination applies change, and has whoever is sending start afresh.
func (s *Store) changeDestination(ctx context.Context, id string, change func(*writer.SQLTx, db.Destination) error) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		row, err := tx.Q.RestartDestination(ctx, id)
		if err != nil {
			return database.OrNotFound(err, "destination")
		}
		return change(tx, row)
	})
}

// ResumeDestination tries a failing, paused or disabled destination again at once.
func (s *Store) ResumeDestination(ctx context.Context, by identity.Person, id string) error {
	return s.changeDestination(ctx, id, func(tx *writer.SQLTx, row db.Destination) error {
		recordDestination(tx, by.Actor(), "destination_resumed", row, nil)
		return nil
	})
}

// ReplayFrom sends everything from an index on again. It cannot skip ahead.
func (s *Store) ReplayFrom(ctx context.Context, by identity.Person, id string, from int64) error {
	return s.changeDestination(ctx, id, func(tx *writer.SQLTx, row db.Destination) error {
		moved, err := tx.Q.RewindDestinationCursor(ctx, row.CursorName, from)
		if err != nil {
			return err
		}
		if moved == 0 || from < 0 {
			return fault.Incomplete("invalid_index", "Enter the index of an entry that has been sent, or 0 for all. A replay cannot skip entries.").At("/from")
		}
		recordDestination(tx, by.Actor(), "destination_replayed", row, &from)
		return tx.Q.ClearSetAside(ctx, id, from)
	})
}

var removal = approvals.Declare(approvals.Control[struct{}]{
	Name: "remove_destination",
	State: func(ctx context.Context, tx *writer.SQLTx, id string) (any, error) {
		row, err := tx.Q.GetDestination(ctx, id)
		return []string{row.Kind, row.Host}, database.OrNotFound(err, "destination")
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string, _ struct{}) error {
		return removeDestination(ctx, tx, by, id)
	},
})

// RemoveDestination stops sending to a destination, under four eyes.
func (s *Store) RemoveDestination(ctx context.Context, by identity.Person, d Destination) (requestID string, err error) {
	return approvals.Propose(ctx, s.approvals, by, removal, approvals.Proposal[struct{}]{Target: d.ID, Shown: approval.ShownChange{
		Title:  fmt.Sprintf("Remove the %s %s", purposeNouns[d.Purpose], d.Name),
		Before: fmt.Sprintf("%s at %s", d.Kind.Label(), d.Host),
		After:  "Nothing more is sent there, and retention no longer waits for it.",
	}})
}

func removeDestination(ctx context.Context, tx *writer.SQLTx, by identity.Actor, id string) error {
	row, err := tx.Q.RemoveDestination(ctx, id)
	if err != nil {
		return err
	}
	recordDestination(tx, by, "destination_removed", row, nil)
	return tx.Q.RemoveDestinationCursor(ctx, row.CursorName)
}
