package intake

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// Two keys may each have an event of one id, since they stand for two systems. A bare event
// could be from either, so it must agree with a signed one that has its id, whichever came first.

var errOtherCopy = ErrIDConflict.Saying("This approval_event_id was already used for an event with other content. Only one of the two is signed.")

// eventCopy is an accepted event.
type eventCopy struct {
	name   keyring.Tag
	digest string
	signed bool

	line, position int    // in its batch
	asQuarantined  string // the identity that the document would have there
}

// copies holds the digests of the events that have one name.
type copies struct{ signed, bare []string }

var copiesByName = writer.Table[keyring.Tag, copies]{
	Select: `SELECT name, array_agg(digest) FILTER (WHERE signed), array_agg(digest) FILTER (WHERE NOT signed)
		FROM outside_events WHERE name = ANY($1) GROUP BY name`,
	Scan: func(row pgx.Row, name *keyring.Tag, c *copies) error { return row.Scan(name, &c.signed, &c.bare) },
}

var addedCopies = writer.Buffer[db.AddOutsideEventsParams]{
	Save: func(ctx context.Context, tx *writer.Tx, rows db.AddOutsideEventsParams) {
		_ = tx.Later.AddOutsideEvents(ctx, rows)
	},
}

// eventName has no key, so that a migration could work it out. Its row goes with its entry.
func eventName(agent, id string) keyring.Tag {
	sum := sha256.Sum256([]byte(agent + "\n" + strings.ReplaceAll(id, "\x00", "\uFFFD")))
	return keyring.Tag(sum[:])
}

func (c copies) with(e eventCopy) copies {
	switch {
	case e.signed && !slices.Contains(c.signed, e.digest):
		c.signed = append(slices.Clip(c.signed), e.digest)
	case !e.signed && !slices.Contains(c.bare, e.digest):
		c.bare = append(slices.Clip(c.bare), e.digest)
	}
	return c
}

func (c copies) contradict(e eventCopy) bool {
	same, other := c.bare, c.signed
	if e.signed {
		same, other = other, same
	}
	return len(other) > 0 && !slices.Contains(other, e.digest) && !slices.Contains(same, e.digest)
}

// checkCopies refuses a batch in which an event contradicts a stored one, or an earlier one of the batch.
func checkCopies(tx *writer.Tx, events []eventCopy) error {
	stored, withBatch := copiesByName.In(tx), map[keyring.Tag]copies{}
	var conflicts []*fault.Error
	for _, e := range events {
		known, seen := withBatch[e.name]
		if !seen {
			known = stored[e.name]
		}
		if known.contradict(e) {
			conflicts = append(conflicts, errOtherCopy.OnLine(e.line))
		} else {
			withBatch[e.name] = known.with(e)
		}
	}
	if conflicts == nil {
		return nil
	}
	return batch.Refusal(conflicts)
}

func (e eventCopy) add(tx *writer.Tx, index int64) {
	stored, rows := copiesByName.In(tx), addedCopies.In(tx)
	stored[e.name] = stored[e.name].with(e)
	rows.Idxs, rows.Names = append(rows.Idxs, index), append(rows.Names, e.name)
	rows.Digests, rows.Signed = append(rows.Digests, e.digest), append(rows.Signed, e.signed)
}
