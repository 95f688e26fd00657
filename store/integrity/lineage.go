package integrity

import (
	"context"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
)

// lineage holds the nodes to their entries, since the gate takes the level of what an output cites from them.
func (c *tableCheck) lineage(ctx context.Context) error {
	for after := int64(-1); ; {
		rows, err := c.db.Q.LineageWithNodes(ctx, after)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			after = row.Idx
			if row.Key == nil {
				c.add("lineage_nodes", strconv.FormatInt(row.Idx, 10), ledger.Deleted)
			} else if !c.matches(row) {
				c.add("lineage_nodes", strconv.FormatInt(row.Idx, 10), ledger.Unrecorded)
			}
		}
	}
}

func (c *tableCheck) matches(row db.LineageWithNodesRow) bool {
	var r lineage.Record
	var err error
	if record, source := ledger.Split(row.Body); source.Type == identity.ActorIngest {
		r, err = lineage.ParseStored(record)
	} else {
		err = json.Unmarshal(record, &r)
	}
	inputs := database.ColumnOf(slices.Compact(slices.Sorted(slices.Values(r.Inputs()))), func(id *string) keyring.Tag { return c.graph.Key(*id) })
	return err == nil && *row.Key == c.graph.Key(r.LineageID) && *row.Level == int16(r.Classification.Level) && slices.Equal(row.Inputs, inputs)
}
