package purge

import (
	"context"
	"errors"
	"fmt"

	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/writer"
)

// blockEntries returns a block's entries with what needs each. Those from unread on have yet to reach a follower.
func blockEntries(ctx context.Context, tx *writer.SQLTx, first, unread int64) ([]retention.Entry, error) {
	rows, err := tx.Q.BlockEntries(ctx, first, first+Block)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	own, ownErr := needsOfEntries(ctx, tx, rows)
	requests, requestsErr := needsOfRequests(ctx, tx, rows, unread)
	if err := errors.Join(ownErr, requestsErr); err != nil {
		return nil, fmt.Errorf("find what needs the entries from %d: %w", first, err)
	}

	undelivered := map[string]bool{} // by request, whose parts go together
	for _, row := range rows {
		if row.Undelivered && row.OfRequest {
			undelivered[row.RequestID] = true
		}
	}
	entries := make([]retention.Entry, len(rows))
	for i, row := range rows {
		e := retention.Entry{Index: row.Idx, Kind: ledger.Kind(row.Kind), RecordedAt: row.RecordedAt, Bytes: int(row.Bytes)}
		awaited := row.Idx >= unread || row.Unreviewed || row.Undelivered || undelivered[row.RequestID]
		e.Need = own[row.Idx].And(requests.byID[row.RequestID]).And(requests.byCited[row.Idx]).And(retention.Need{InUse: awaited})
		if row.OfRequest {
			e.Request = row.RequestID
		}
		if citing := requests.bySession[[2]string{row.AgentID, row.SessionID}]; e.Kind == ledger.KindLineage && row.SessionID != "" && row.Idx < citing.before {
			e.Need = e.Need.And(citing.need)
		}
		entries[i] = e
	}
	return entries, nil
}

// needsOfEntries finds the entries that a hold covers, and those that a policy, a ballot or a hold stands on.
func needsOfEntries(ctx context.Context, tx *writer.SQLTx, rows []db.BlockEntriesRow) (map[int64]retention.Need, error) {
	var all []int64
	byKind := map[ledger.Kind][]int64{}
	for _, row := range rows {
		all, byKind[ledger.Kind(row.Kind)] = append(all, row.Idx), append(byKind[ledger.Kind(row.Kind)], row.Idx)
	}
	needs := map[int64]retention.Need{}
	held, err := tx.Q.HoldsOnEntries(ctx, all)
	for _, row := range held {
		needs[row.Idx] = retention.Need{Hold: row.HoldID}
	}
	if alerts := byKind[ledger.KindAlert]; err == nil && alerts != nil {
		var linked []db.HoldsOnAlertsRow
		linked, err = tx.Q.HoldsOnAlerts(ctx, alerts)
		for _, row := range linked {
			needs[row.Idx] = retention.Need{Hold: row.HoldID}
		}
	}
	changes := byKind[ledger.KindChange]
	if err != nil || changes == nil {
		return needs, err
	}

	policies, policiesErr := tx.Q.PoliciesInUse(ctx, changes, Block)
	authority, authorityErr := authorityInUse(ctx, tx, changes)
	for _, index := range append(policies, authority...) {
		needs[index] = needs[index].And(retention.Need{InUse: true})
	}
	holds, holdsErr := tx.Q.HoldsPlacedAt(ctx, changes)
	for _, hold := range holds {
		needs[hold.Idx] = needs[hold.Idx].And(retention.Need{InUse: hold.KeptUntil.After(tx.Now), Since: database.TimeOrZero(hold.ReleasedAt)})
	}
	return needs, errors.Join(policiesErr, authorityErr, holdsErr)
}

// requestNeeds is what keeps requests. That also keeps the entries that name them,
// the lineage that they name, and the lineage that their sessions had by then.
type requestNeeds struct {
	byID      map[string]retention.Need
	byCited   map[int64]retention.Need
	bySession map[[2]string]citation // by agent and session; an empty agent stands for any
}

type citation struct {
	before int64
	need   retention.Need
}

func needsOfRequests(ctx context.Context, tx *writer.SQLTx, rows []db.BlockEntriesRow, unread int64) (requestNeeds, error) {
	var named, sessions []string
	var lineage []int64
	for _, row := range rows {
		if row.RequestID != "" {
			named = append(named, row.RequestID)
		}
		if ledger.Kind(row.Kind) == ledger.KindLineage {
			lineage, sessions = append(lineage, row.Idx), append(sessions, row.SessionID)
		}
	}
	citing, citingErr := tx.Q.RequestsCiting(ctx, lineage)
	for _, c := range citing {
		named = append(named, c.RequestID)
	}
	requests, err := tx.Q.NeedsOfRequests(ctx, tx.Now, named, sessions)
	needs := requestNeeds{map[string]retention.Need{}, map[int64]retention.Need{}, map[[2]string]citation{}}
	for _, r := range requests {
		need := retention.Need{Hold: r.HoldID, InUse: r.Live || r.LastIdx >= unread, Since: r.LastAt}
		needs.byID[r.ID] = need
		for _, session := range [][2]string{{r.AgentID, r.SessionID}, {"", r.SessionID}} {
			so := needs.bySession[session]
			needs.bySession[session] = citation{max(so.before, r.Idx), so.need.And(need)}
		}
	}
	for _, c := range citing {
		needs.byCited[c.Idx] = needs.byCited[c.Idx].And(needs.byID[c.RequestID])
	}
	return needs, errors.Join(citingErr, err)
}
