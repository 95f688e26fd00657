package exports

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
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

// sealedSchedule is a schedule as a request for it keeps it.
type sealedSchedule struct {
	Schedule Schedule `json:"schedule"`
	Secret   []byte   `json:"secret"` // encrypted
}

var addSchedule = approvals.Declare(approvals.Control[sealedSchedule]{
	Name: "add_schedule",
	State: func(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
		schedules, err := listSchedules(ctx, tx.Q)
		if slices.ContainsFunc(schedules, func(other Schedule) bool { return other.Name == name }) {
			return nil, fault.Conflict("name_taken", "There is already a schedule called %s.", name).At("/name")
		}
		return "absent", err
	},
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, _ string, sealed sealedSchedule) error {
		n := sealed.Schedule
		err := tx.Q.AddSchedule(ctx, db.AddScheduleParams{
			Name: n.Name, Cron: n.Cron, Zone: n.Zone, Archive: tx.Encode(n.Archive), Secret: sealed.Secret, DueAt: tx.Now,
		})
		if err != nil {
			return err
		}
		tx.Record(ledger.KindChange, by, scheduleChange{"schedule_added", n})
		return tx.Q.AddScheduleCursor(ctx, n.Name, n.Next)
	},
})

// AddSchedule starts a schedule at the index n.Next, or asks a second admin to.
// Its first run is at once, so a mistake shows while an admin is there.
func (s *Store) AddSchedule(ctx context.Context, by identity.Person, n Schedule) (requestID string, err error) {
	if !scheduleName.MatchString(n.Name) {
		return "", fault.Incomplete("invalid_field", "A name is up to 63 lower-case letters, digits, - and _.").At("/name")
	}
	if _, err := export.ParseTimetable(n.Cron, n.Zone); err != nil {
		return "", err
	}
	sealed, err := s.sealSchedule(n)
	if err != nil {
		return "", err
	}
	head, err := s.writer.Head(ctx)
	if err != nil {
		return "", err
	}
	if n.Next < 0 || n.Next > head.Size {
		return "", fault.Incomplete("invalid_field", "The first index must be from 0 to %d, where the ledger ends.", head.Size).At("/first_index")
	}
	return approvals.Propose(ctx, s.approvals, by, addSchedule, approvals.Proposal[sealedSchedule]{
		Target: n.Name, Payload: sealed,
		Shown: approval.ShownChange{Title: "Add the export schedule " + n.Name, After: fmt.Sprintf("%s It starts at entry %d.", n.describe(), n.Next)},
	})
}

func (s *Store) sealSchedule(schedule Schedule) (sealedSchedule, error) {
	var secret []byte
	if bucket := schedule.Archive.S3; bucket != nil {
		secret = bucket.Secret()
	}
	return sealedSchedule{schedule, s.writer.SecretKey().Encrypt(schedule.secretLabel(), secret)}, schedule.Archive.Check()
}

func (s Schedule) describe() string {
	words := fmt.Sprintf("The ledger is written to %s on the timetable %s (%s).", s.Archive, s.Cron, s.Zone)
	if bucket := s.Archive.S3; bucket != nil {
		words += fmt.Sprintf(" The bucket is on the server %s, and the access key is %s.", bucket.Endpoint, cmp.Or(bucket.AccessKeyID, "our server's own"))
		if bucket.LockMode != "" {
			words += fmt.Sprintf(" Each file is locked for %d days, in %s mode.", bucket.LockDays, bucket.LockMode)
		}
	}
	return words
}

// scheduleState is what a change to an existing schedule starts from.
func scheduleState(ctx context.Context, tx *writer.SQLTx, name string) (any, error) {
	schedule, err := getSchedule(ctx, tx.Q, name)
	schedule.Next = 0 // a delivery is no change to the schedule
	return schedule, err
}

func (s Schedule) secretLabel() string { return "schedule " + s.Name }

// With some stores, the key decides whose bucket of that name is meant.
var replaceScheduleKey = approvals.Declare(approvals.Control[sealedSchedule]{
	Name:  "replace_schedule_key",
	State: scheduleState,
	Apply: func(ctx context.Context, tx *writer.SQLTx, by identity.Actor, name string, sealed sealedSchedule) error {
		tx.Record(ledger.KindChange, by, scheduleChange{"schedule_key_replaced", sealed.Schedule})
		_ = tx.Later.HurryScheduleRun(ctx, name)
		return tx.Q.SetScheduleArchive(ctx, name, tx.Encode(sealed.Schedule.Archive), sealed.Secret)
	},
})

// ReplaceScheduleKey gives a schedule a new access key for its bucket, or asks a second admin to.
func (s *Store) ReplaceScheduleKey(ctx context.Context, by identity.Person, name string, key sink.S3Key) (requestID string, err error) {
	schedule, err := getSchedule(ctx, s.db.Q, name)
	if err != nil {
		return "", err
	}
	if schedule.Archive.S3 == nil {
		return "", fault.Conflict("no_bucket", "This schedule writes to a folder, which has no access key.")
	}
	before := schedule.describe()
	schedule.Archive.S3.S3Key = key
	sealed, err := s.sealSchedule(schedule)
	if err != nil {
		return "", err
	}
	return approvals.Propose(ctx, s.approvals, by, replaceScheduleKey, approvals.Proposal[sealedSchedule]{
		Target: name, Payload: sealed,
		Shown: approval.ShownChange{Title: "Replace the access key of the export schedule " + name, Before: before, After: schedule.describe()},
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
	Name:  "remove_schedule",
	State: scheduleState,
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
		Before: schedule.describe(),
		After:  "Nothing more is written there.",
	}})
}
