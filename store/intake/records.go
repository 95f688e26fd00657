package intake

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/writer"
)

// RecordBatch is audit records from another system.
type RecordBatch struct {
	Body           []byte // as it was sent
	IdempotencyKey string

	// An import gives, for each record, how many equal ones came before it in
	// its file. That names the records that have no id, within Series.
	Occurrences []uint64
	Series      string
}

// AddRecords stores all the records that are new, or none.
func (s *Store) AddRecords(ctx context.Context, key identity.Key, b RecordBatch) (client.Ingested, error) {
	return withMasker(ctx, s.writer, func(masker mask.Masker) (client.Ingested, error) {
		return s.addRecords(ctx, key, masker, b)
	})
}

func (s *Store) addRecords(ctx context.Context, key identity.Key, masker mask.Masker, b RecordBatch) (client.Ingested, error) {
	source, position := ledger.SourceOf(key.Actor(identity.ActorIngest)), -1
	handovers := map[int]lineage.Handover{}
	drafts, err := decodeDrafts(b.Body, func(item batch.Item) (ledger.Draft, error) {
		position++
		record, err := audit.ParseImported(item.JSON)
		if err != nil {
			return ledger.Draft{}, err
		}
		masked, _ := masker.Mask(record.JSON)
		draft := ledger.Seal(ledger.KindAudit, source, masked)
		draft.Identity, draft.Line, draft.Sent = b.identity(record, position), item.Line, record.JSON
		if h, ok := lineage.HandoverIn(draft.Columns, draft.Body); ok {
			handovers[position] = h
		}
		return draft, nil
	})
	if err != nil {
		return client.Ingested{}, err
	}
	if b.Occurrences != nil && len(b.Occurrences) != len(drafts) {
		return client.Ingested{}, fault.Invalid("invalid_header", "%s has %d numbers for %d records.",
			client.HeaderOccurrences, len(b.Occurrences), len(drafts))
	}
	var naming []byte
	if b.Occurrences != nil {
		naming = fmt.Append(nil, b.Occurrences, b.Series)
	}
	replay := replays.New(s.writer.DigestKey(), key, "records", b.IdempotencyKey, b.Body, naming)
	return s.ingest(ctx, key, draftBatch{drafts: drafts, masker: masker, replay: replay, added: func(tx *writer.Tx, position int, index int64) {
		if h, ok := handovers[position]; ok {
			graph.AddHandover(tx, h, index)
		}
	}})
}

// identity is what makes a record a duplicate when it is sent again, if anything does.
func (b RecordBatch) identity(record audit.Imported, position int) string {
	if record.ID != "" || position >= len(b.Occurrences) {
		return record.ID
	}
	// No id has a control character, so none can be mistaken for this.
	content := sha256.Sum256(record.JSON)
	return "\x00" + string(content[:]) + strconv.FormatUint(b.Occurrences[position], 10) + "\x00" + b.Series
}
