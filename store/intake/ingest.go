package intake

import (
	"context"
	"encoding/binary"
	"errors"
	"runtime"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/writer"
)

// ErrIDConflict refuses a batch that reuses an id for other content.
var ErrIDConflict = fault.Conflict("id_conflict", "This id was already used for a record with other content.")

const maxListedConflicts = 100

// contentByID is the content of the entries that have been added once, by their DedupKey's ID.
var contentByID = writer.Table[keyring.Tag, int64]{
	Select: `SELECT once_key, once_check FROM entries WHERE once_key = ANY($1)`,
	Scan:   writer.ScanPair[keyring.Tag, int64],
}

// draftBatch is drafts from another system, all to be added or none.
type draftBatch struct {
	drafts []ledger.Draft
	masker mask.Masker // that the drafts went through
	replay *replays.Replay
	// check, if set, may refuse the batch under the lock, by the rows that read names.
	read  writer.Read
	check func(*writer.Tx) error
	// added, if set, is called under the lock for each draft that is new, with its position
	// in drafts. It may use tx.Later and tx.Record.
	added func(tx *writer.Tx, position int, index int64)
}

// maxStoredBatch leaves room for the entries of the largest batch. Masks, and
// numbers such as 1e20, can make a batch several times as long as it was sent.
const maxStoredBatch = 48 << 20

// decoding leaves one processor free of large batches. Go looks at the network only when a processor has
// nothing to run, so with all of them decoding, the writer would learn late that the database had answered.
var decoding = make(chan struct{}, max(runtime.GOMAXPROCS(0)-1, 1))

// decodeDrafts returns what seal makes of each item of a batch.
func decodeDrafts(body []byte, seal func(batch.Item) (ledger.Draft, error)) ([]ledger.Draft, error) {
	if len(body) > writer.SmallOpBytes {
		decoding <- struct{}{}
		defer func() { <-decoding }()
	}
	stored := 0
	return batch.Decode(body, func(item batch.Item) (ledger.Draft, error) {
		draft, err := seal(item)
		if stored += len(draft.Body); stored > maxStoredBatch {
			return draft, fault.TooLarge("The limit for a batch is %d MiB as it is stored, with numbers and masks written out.", maxStoredBatch>>20)
		}
		return draft, err
	})
}

var errMaskingChanged = errors.New("the policy's masked names have changed")

// withMasker has add mask a batch outside the lock, and begin again if other names were to be masked by the time that it got the lock.
func withMasker[T any](ctx context.Context, w *writer.Writer, add func(mask.Masker) (T, error)) (result T, err error) {
	set, err := w.CachedSettings(ctx)
	for err == nil {
		if result, err = add(set.Policy.Masker); !errors.Is(err, errMaskingChanged) {
			break
		}
		set, err = w.FreshSettings(ctx)
	}
	return result, err
}

// ingest adds the drafts that are not duplicates.
func (s *Store) ingest(ctx context.Context, key identity.Key, in draftBatch) (result client.Ingested, err error) {
	keys := make([]*writer.DedupKey, len(in.drafts))
	var ids []keyring.Tag
	bytes := 0
	for i := range in.drafts {
		if keys[i] = s.dedupKey(key, &in.drafts[i]); keys[i] != nil {
			ids = append(ids, keys[i].ID)
		}
		bytes += len(in.drafts[i].Body)
	}
	err = s.writer.Submit(ctx, writer.Op{Reads: []writer.Read{in.replay.Read(), contentByID.Read(ids...), in.read}, Bytes: bytes, Apply: func(tx *writer.Tx) error {
		result = client.Ingested{}
		if err := tx.CheckKey(key); err != nil {
			return err
		}
		if again, err := in.replay.Recall(tx, &result); again || err != nil {
			return err
		}
		if !tx.Settings.Policy.HidesAs(in.masker) {
			return errMaskingChanged
		}
		if err := in.checkConflicts(contentByID.In(tx), keys); err != nil {
			return err
		}
		if in.check != nil {
			if err := in.check(tx); err != nil {
				return err
			}
		}
		result = in.addNew(tx, keys)
		in.replay.Remember(tx, result)
		return nil
	}})
	return result, err
}

// dedupKey returns nil for a draft that has no identity.
func (s *Store) dedupKey(key identity.Key, d *ledger.Draft) *writer.DedupKey {
	if d.Identity == "" {
		return nil
	}
	sent := d.Sent
	if sent == nil {
		sent = ledger.RecordOf(d.Body)
	}
	digests := s.writer.DigestKey()
	content := digests.Sum("once content", sent)
	return &writer.DedupKey{
		ID:      digests.Tag("once key", []byte(key.Agent), []byte(d.Kind), []byte(d.Identity)),
		Content: int64(binary.BigEndian.Uint64(content[:])), //nolint:gosec // bits, not a quantity
	}
}

func (in draftBatch) checkConflicts(stored map[keyring.Tag]int64, keys []*writer.DedupKey) error {
	var conflicts []*fault.Error
	inBatch := make(map[keyring.Tag]int64, len(keys))
	for position, key := range keys {
		if key == nil {
			continue
		}
		content, known := stored[key.ID]
		if !known {
			content, known = inBatch[key.ID]
		}
		switch {
		case !known:
			inBatch[key.ID] = key.Content
		case content != key.Content && len(conflicts) < maxListedConflicts:
			conflicts = append(conflicts, ErrIDConflict.OnLine(in.drafts[position].Line))
		}
	}
	if conflicts == nil {
		return nil
	}
	refusal := *conflicts[0]
	refusal.Causes = conflicts
	return &refusal
}

func (in draftBatch) addNew(tx *writer.Tx, keys []*writer.DedupKey) (result client.Ingested) {
	var first, last int64
	stored := contentByID.In(tx)
	for position, key := range keys {
		if key != nil {
			if _, known := stored[key.ID]; known {
				result.Duplicates++
				continue
			}
			stored[key.ID] = key.Content
		}
		if last = tx.AppendOnce(&in.drafts[position], key); result.Accepted == 0 {
			first = last
			result.FirstIndex, result.LastIndex = &first, &last
		}
		result.Accepted++
		if in.added != nil {
			in.added(tx, position, last)
		}
	}
	return result
}
