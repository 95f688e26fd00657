package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// What a destination is for.
const (
	ForStream   = "stream"   // every entry, to a SIEM
	ForChannel  = "channel"  // notifications, to people
	ForCallback = "callback" // the end of each request, to its agent
)

// The states of a destination.
const (
	Healthy  = "healthy"  // the last attempt arrived
	Refusing = "refusing" // it answers, and refused the last thing sent, or some mailbox's last mail
	Failing  = "failing"  // it is being retried
	Paused   = "paused"   // its set-up is wrong, and it is retried slowly
	Disabled = "disabled" // it said that it is gone, and is not retried
)

// Destination is somewhere that we send to, and how that is going. It holds no secret.
type Destination struct {
	ID, Purpose, Name string
	Kind              sink.Kind
	Host              string
	FromFile          bool
	Roles             []string
	Alerts            bool

	State       string
	Stalled     bool
	Next        int64         // the first entry that it has not been sent
	Lag         int64         // in entries
	Delay       time.Duration // how long entry Next has waited
	SetAside    int64
	LastError   string
	LastErrorAt *time.Time
	DeliveredAt *time.Time // of a test too
}

// Destinations returns those for one purpose, by name.
func (s *Store) Destinations(ctx context.Context, purpose string) ([]Destination, error) {
	return s.listDestinations(ctx, purpose, "")
}

// Destination returns one destination.
func (s *Store) Destination(ctx context.Context, id string) (Destination, error) {
	if audit.CheckID("", id) != nil {
		return Destination{}, fault.NotFound("destination")
	}
	found, err := s.listDestinations(ctx, "", id)
	switch {
	case err != nil:
		return Destination{}, err
	case len(found) == 0:
		return Destination{}, fault.NotFound("destination")
	}
	return found[0], nil
}

func (s *Store) listDestinations(ctx context.Context, purpose, id string) ([]Destination, error) {
	rows, err := s.db.Q.ListDestinations(ctx, purpose, id)
	if err != nil {
		return nil, fmt.Errorf("read the destinations: %w", err)
	}
	all := make([]Destination, len(rows))
	for i, row := range rows {
		d := row.Destination
		all[i] = Destination{
			ID: d.ID, Purpose: d.Purpose, Name: d.Name, Kind: sink.Kind(d.Kind), Host: d.Host, FromFile: d.FromFile,
			Roles: d.Roles, Alerts: d.Alerts, State: d.State, Stalled: d.StallRecorded && d.State == Failing,
			Next: row.NextIdx, Lag: row.Size - row.NextIdx, SetAside: row.SetAside,
			LastError: d.LastError, LastErrorAt: d.LastErrorAt, DeliveredAt: d.DeliveredAt,
		}
		if database.TimeOrZero(d.TestedAt).After(database.TimeOrZero(d.DeliveredAt)) {
			all[i].DeliveredAt = d.TestedAt
		}
		if row.OldestWaiting != nil {
			all[i].Delay = row.Now.Sub(*row.OldestWaiting)
		}
	}
	return all, nil
}

// SetAside is an entry that was refused for good, or with an Idx of NoEntry a mailbox that refused its last mail.
type SetAside = db.SetAside

// SetAsideBy returns at most limit of what a destination refused, from index from on.
func (s *Store) SetAsideBy(ctx context.Context, id string, from int64, limit int32) ([]SetAside, error) {
	rows, err := s.db.Q.ListSetAside(ctx, id, from, limit)
	if err != nil {
		return nil, fmt.Errorf("read what was set aside: %w", err)
	}
	return rows, nil
}

// DestinationConfig returns how to reach a destination, secret included. No page may show it.
func (s *Store) DestinationConfig(ctx context.Context, id string) (sink.Config, error) {
	row, err := s.db.Q.GetDestination(ctx, id)
	if err != nil {
		return sink.Config{}, database.OrNotFound(err, "destination")
	}
	return s.unsealConfig(row)
}

// sealConfig binds the secret to the row, so that it cannot be moved to another.
func (s *Store) sealConfig(id string, c sink.Config) ([]byte, error) {
	text, err := json.Marshal(c)
	if err != nil {
		return nil, sink.ErrConfig.Saying("The settings must be valid UTF-8 text.")
	}
	return s.writer.SecretKey().Encrypt("destination "+id, text), nil
}

func (s *Store) unsealConfig(row db.Destination) (c sink.Config, err error) {
	text, err := s.writer.SecretKey().Decrypt("destination "+row.ID, row.Sealed)
	if err != nil {
		return c, err
	}
	err = json.Unmarshal(text, &c)
	return c, err
}
