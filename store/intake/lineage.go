package intake

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/store/graph"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/writer"
)

// AddLineage stores all of another system's lineage records that are new, or none.
func (s *Store) AddLineage(ctx context.Context, key identity.Key, body []byte, idempotencyKey string) (client.Ingested, error) {
	return withMasker(ctx, s.writer, func(masker mask.Masker) (client.Ingested, error) {
		return s.addLineage(ctx, key, masker, body, idempotencyKey)
	})
}

func (s *Store) addLineage(ctx context.Context, key identity.Key, masker mask.Masker, body []byte, idempotencyKey string) (client.Ingested, error) {
	var rows []graph.Row
	source, links := ledger.SourceOf(key.Actor(identity.ActorIngest)), 0
	drafts, err := decodeDrafts(body, func(item batch.Item) (ledger.Draft, error) {
		sent, record, err := lineage.ParseImported(item.JSON)
		if err != nil {
			return ledger.Draft{}, err
		}
		masked, _ := masker.Mask(sent)
		if !bytes.Equal(masked, sent) {
			if _, record, err = lineage.ParseImported(masked); err != nil {
				return ledger.Draft{}, err
			}
		}
		if links += len(record.Inputs()); links > lineage.MaxBatchLinks {
			return ledger.Draft{}, fault.TooLarge("The limit for a batch is 250,000 input_lineage_ids in all.")
		}
		record.AgentID = cmp.Or(record.AgentID, key.Agent)
		rows = append(rows, s.graph.NewRow(record, true))
		draft := ledger.Seal(ledger.KindLineage, source, masked)
		draft.Identity, draft.Line, draft.Sent = record.LineageID, item.Line, sent
		return draft, nil
	})
	if err == nil {
		err = s.refuseGateIDs(ctx, rows, drafts)
	}
	if err != nil {
		return client.Ingested{}, err
	}
	replay := replays.New(s.writer.DigestKey(), key, "lineage", idempotencyKey, body)
	key.Agent = "" // all systems share one graph, so an id is taken for all of them
	return s.ingest(ctx, key, draftBatch{drafts: drafts, masker: masker, replay: replay, added: func(tx *writer.Tx, position int, index int64) {
		graph.Add(tx, rows[position], index)
	}})
}

// refuseGateIDs needs no lock: nobody can know one of the gate's ids before it is committed.
func (s *Store) refuseGateIDs(ctx context.Context, rows []graph.Row, drafts []ledger.Draft) error {
	lines := map[keyring.Tag]int{}
	var keys []keyring.Tag
	for i, row := range rows {
		if strings.HasPrefix(row.ID, graph.IDPrefix+"_") {
			keys, lines[row.Key] = append(keys, row.Key), drafts[i].Line
		}
	}
	if len(keys) == 0 {
		return nil
	}
	taken, err := s.db.Q.GateLineageAmong(ctx, keys)
	if err != nil {
		return fmt.Errorf("%w: %w", writer.ErrUnavailable, err)
	}
	var conflicts []*fault.Error
	for _, key := range taken {
		conflicts = append(conflicts, ErrIDConflict.Saying("This lineage_id belongs to a record that the gate wrote.").OnLine(lines[key]))
	}
	if conflicts == nil {
		return nil
	}
	slices.SortFunc(conflicts, func(a, b *fault.Error) int { return a.Line - b.Line })
	return batch.Refusal(conflicts)
}
