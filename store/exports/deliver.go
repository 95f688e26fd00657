package exports

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/sink"
	"github.com/countersign-desk/countersign/store/writer"
)

// A schedule has one range under way at a time. The range is fixed, under the ledger's lock,
// before anything is written, and the cursor passes it only once its file has arrived. So a crash
// can at worst send the same file again under the same name, and downtime makes one longer range.

var errNotDue = errors.New("another server has started the run")

// StartDueSchedules starts the next range of each schedule whose time has come.
func (s *Store) StartDueSchedules(ctx context.Context) error {
	schedules, err := s.Schedules(ctx)
	if err != nil || len(schedules) == 0 {
		return err
	}
	now, err := s.db.Now(ctx)
	if err != nil {
		return err
	}
	var failures error
	for _, schedule := range schedules {
		if !schedule.dueAt(now) {
			continue
		}
		if err := s.writer.Change(ctx, func(tx *writer.SQLTx) error { return startRange(ctx, tx, schedule.Name) }); !errors.Is(err, errNotDue) {
			failures = errors.Join(failures, err)
		}
	}
	return failures
}

func (s Schedule) dueAt(now time.Time) bool { return !s.Running && !s.DueAt.After(now) }

// startRange never finds an empty range: adding the schedule, and each delivery, is an entry.
func startRange(ctx context.Context, tx *writer.SQLTx, name string) error {
	schedule, err := getSchedule(ctx, tx.Q, name)
	if err != nil {
		return err
	}
	if !schedule.dueAt(tx.Now) {
		return errNotDue
	}
	timetable, err := export.ParseTimetable(schedule.Cron, schedule.Zone)
	if err != nil {
		return err
	}
	_, err = startExport(ctx, tx, identity.System(), NewExport{
		Format: string(export.Bundle), Filter: export.RangeFilter(schedule.Next, tx.Head.Size-1), schedule: &name,
	})
	if err != nil {
		return err
	}
	return tx.Q.SetScheduleDue(ctx, name, timetable.Next(tx.Now))
}

// deliver copies the finished file to the schedule's archive, and notes in the row where it is.
func (r *exportRun) deliver(ctx context.Context) error {
	schedule, err := getSchedule(ctx, r.db.Q, *r.row.Schedule)
	if err != nil {
		return err
	}
	if bucket := schedule.Archive.S3; bucket != nil {
		secret, err := r.writer.SecretKey().Decrypt(schedule.secretLabel(), schedule.secret)
		if err != nil {
			return err
		}
		bucket.SetSecret(secret)
	}
	checkpoint, err := ledger.ParseCheckpoint(r.row.Checkpoint)
	if err != nil {
		return err
	}
	now, err := r.db.Now(ctx)
	if err != nil {
		return err
	}
	// After a rollback the same indexes hold other entries, so the origin keeps their files apart.
	origin := strings.ReplaceAll(strings.TrimPrefix(checkpoint.Origin, "countersign/"), "/", "-")
	name := fmt.Sprintf("%s-%012d-%012d-%s.zip", schedule.Name, schedule.Next, r.row.Size-1, origin)
	location, err := schedule.Archive.Put(ctx, sink.File{
		Name: name, Content: r.exportFile(ctx, r.row.ID, r.row.Bytes), Size: r.row.Bytes,
		Made: r.row.CreatedAt, Now: now, Unconfirmed: r.row.Location,
	})
	r.row.Location = ledger.Column(location)
	return err
}

// recordStall tells the alert rules that a schedule's range has begun to fail.
func (r *exportRun) recordStall(ctx context.Context, cause string) error {
	stall := ledger.Stall{Destination: *r.row.Schedule, Purpose: "schedule", State: "failing", Error: cause}
	_, err := r.writer.Record(ctx, ledger.KindStall, identity.System(), stall)
	return err
}
