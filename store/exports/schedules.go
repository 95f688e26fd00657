package exports

import (
	"context"
	"fmt"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// A schedule's name starts the names of its files.
var scheduleName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// Schedule writes the ledger to an archive, as bundles of consecutive ranges.
type Schedule struct {
	Name    string       `json:"name"`
	Cron    string       `json:"cron"`
	Zone    string       `json:"zone"`
	Archive sink.Archive `json:"archive"`    // its secret is never marshalled
	Next    int64        `json:"next_index"` // the first entry that has not been delivered

	DueAt   time.Time `json:"-"`
	Running bool      `json:"-"`
	Error   string    `json:"-"` // why the range under way has not been delivered

	secret []byte // encrypted
}

type scheduleChange struct {
	Change   string   `json:"change"`
	Schedule Schedule `json:"schedule"`
}

// Schedules returns every schedule, by name.
func (s *Store) Schedules(ctx context.Context) ([]Schedule, error) { return listSchedules(ctx, s.db.Q) }

// Schedule returns one schedule and its latest runs, newest first.
func (s *Store) Schedule(ctx context.Context, name string) (Schedule, []Export, error) {
	schedule, err := getSchedule(ctx, s.db.Q, name)
	if err != nil {
		return schedule, nil, err
	}
	runs, err := s.db.Q.ScheduleRuns(ctx, name)
	return schedule, exportsOf(runs), err
}

func listSchedules(ctx context.Context, q *db.Queries) ([]Schedule, error) {
	rows, err := q.ListSchedules(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the schedules: %w", err)
	}
	schedules := make([]Schedule, len(rows))
	for i, row := range rows {
		stored := row.ExportSchedule
		schedules[i] = Schedule{
			Name: stored.Name, Cron: stored.Cron, Zone: stored.Zone, Next: row.NextIdx,
			DueAt: stored.DueAt, Running: row.Running, Error: row.Error, secret: stored.Secret,
		}
		if err := json.Unmarshal(stored.Archive, &schedules[i].Archive); err != nil {
			return nil, fmt.Errorf("read the schedule %s: %w", stored.Name, err)
		}
	}
	return schedules, nil
}

func getSchedule(ctx context.Context, q *db.Queries, name string) (Schedule, error) {
	schedules, err := listSchedules(ctx, q)
	if err != nil {
		return Schedule{}, err
	}
	for _, schedule := range schedules {
		if schedule.Name == name {
			return schedule, nil
		}
	}
	return Schedule{}, fault.NotFound("schedule")
}

// AddSchedule starts a schedule at the index n.Next. Its first run is at once, so a mistake shows while the admin is there.
func (s *Store) AddSchedule(ctx context.Context, by identity.Person, n Schedule) error {
	if !scheduleName.MatchString(n.Name) {
		return fault.Incomplete("invalid_field", "A name is up to 63 lower-case letters, digits, - and _.").At("/name")
	}
	if _, err := export.ParseTimetable(n.Cron, n.Zone); err != nil {
		return err
	}
	archive, secret, err := s.sealArchive(n)
	if err != nil {
		return err
	}
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		if n.Next < 0 || n.Next > tx.Head.Size {
			return fault.Incomplete("invalid_field", "The first index must be from 0 to %d, where the ledger ends.", tx.Head.Size).At("/first_index")
		}
		added, err := tx.Q.AddSchedule(ctx, db.AddScheduleParams{Name: n.Name, Cron: n.Cron, Zone: n.Zone, Archive: archive, Secret: secret, DueAt: tx.Now})
		if err != nil {
			return err
		}
		if added == 0 {
			return fault.Conflict("name_taken", "There is already a schedule called %s.", n.Name).At("/name")
		}
		tx.Record(ledger.KindChange, by.Actor(), scheduleChange{"schedule_added", n})
		return tx.Q.AddScheduleCursor(ctx, n.Name, n.Next)
	})
}

func (s *Store) sealArchive(schedule Schedule) (archive, secret []byte, err error) {
	if err := schedule.Archive.Check(); err != nil {
		return nil, nil, err
	}
	if bucket := schedule.Archive.S3; bucket != nil {
		secret = bucket.Secret()
	}
	archive, err = canon.Marshal(schedule.Archive)
	return archive, s.writer.SecretKey().Encrypt(schedule.secretLabel(), secret), err
}

func (s Schedule) secretLabel() string { return "schedule " + s.Name }

// ReplaceScheduleKey gives a schedule a new access key for its bucket.
func (s *Store) ReplaceScheduleKey(ctx context.Context, by identity.Person, name string, key sink.S3Key) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		schedule, err := getSchedule(ctx, tx.Q, name)
		if err != nil {
			return err
		}
		if schedule.Archive.S3 == nil {
			return fault.Conflict("no_bucket", "This schedule writes to a folder, which has no access key.")
		}
		schedule.Archive.S3.S3Key = key
		archive, secret, err := s.sealArchive(schedule)
		if err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by.Actor(), scheduleChange{"schedule_key_replaced", schedule})
		_ = tx.Later.HurryScheduleRun(ctx, name)
		return tx.Q.SetScheduleArchive(ctx, name, archive, secret)
	})
}

// RunScheduleNow makes a schedule due, or tries its failing range again without the wait.
func (s *Store) RunScheduleNow(ctx context.Context, by identity.Person, name string) error {
	return s.writer.Change(ctx, func(tx *writer.SQLTx) error {
		schedule, err := getSchedule(ctx, tx.Q, name)
		if err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by.Actor(), scheduleChange{"schedule_run_asked", schedule})
		if schedule.Running {
			return tx.Q.HurryScheduleRun(ctx, name)
		}
		return tx.Q.SetScheduleDue(ctx, name, tx.Now)
	})
}

var removeSchedule = approvals.Declare(approvals.Control[struct{}]{
	Name: "remove_schedule",
	State: func(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
		schedule, err := getSchedule(ctx, tx.Q, name)
		schedule.Next = 0 // a delivery is no change to the schedule
		return schedule, err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, name string, _ struct{}) error {
		schedule, err := getSchedule(ctx, tx.Q, name)
		if err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by, scheduleChange{"schedule_removed", schedule})
		return tx.Q.RemoveSchedule(ctx, name)
	},
})

// RemoveSchedule ends a schedule, and leaves its files where they are. With two admins it returns a request.
func (s *Store) RemoveSchedule(ctx context.Context, by identity.Person, name string) (requestID string, err error) {
	schedule, err := getSchedule(ctx, s.db.Q, name)
	if err != nil {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, removeSchedule, approvals.Proposal[struct{}]{Target: name, Shown: approval.ShownChange{
		Title:  "Remove the export schedule " + name,
		Before: fmt.Sprintf("The ledger is written to %s on the timetable %s (%s).", schedule.Archive, schedule.Cron, schedule.Zone),
		After:  "Nothing more is written there.",
	}})
}
