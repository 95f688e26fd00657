package exports

import (
	"context"
	"maps"
	"slices"

	"github.com/countersign-desk/countersign/internal/export"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/search"
)

// pickCustody gathers a data element's lineage, and the whole of each session that held it.
func (s *Store) pickCustody(ctx context.Context, of export.Custody, span ledger.Range, picked export.IndexSet) error {
	question := lineage.Question{Asks: lineage.AskForward, RecordID: of.RecordID, LineageID: of.LineageID, Limit: lineage.MaxNodes}
	sessions, err := s.pickTrace(ctx, question, picked)
	if err != nil {
		return err
	}
	filters := sessionFilters(sessions)
	if of.RecordID != "" {
		filters = append(filters, search.Filter{Pasted: true}.With(search.RecordID, of.RecordID))
	} else {
		// Its sources belong to its story, but the rest of their sessions does not.
		question.Asks = lineage.AskBackward
		if _, err := s.pickTrace(ctx, question, picked); err != nil {
			return err
		}
	}
	for _, filter := range filters {
		indexes, err := s.index.MatchingIndexes(ctx, filter, span.From, span.To+1)
		if err != nil {
			return err
		}
		picked.Add(indexes...)
	}
	return nil
}

func (s *Store) pickTrace(ctx context.Context, question lineage.Question, picked export.IndexSet) ([]lineage.Session, error) {
	trace, err := s.trace.Trace(ctx, question)
	if err != nil {
		return nil, err
	}
	if trace.Truncated {
		return nil, fault.TooLarge("This chain of custody passes the limit of %d nodes. Place a legal hold on the record id and export that.", question.Limit)
	}
	for _, node := range trace.Nodes {
		if node.Index > 0 {
			picked.Add(node.Index)
		}
	}
	return trace.Sessions, nil
}

// sessionFilters select every entry of the sessions, in few searches.
func sessionFilters(sessions []lineage.Session) (filters []search.Filter) {
	const idsPerSearch = 100
	byAgent := map[string][]string{}
	for _, session := range sessions {
		byAgent[session.AgentID] = append(byAgent[session.AgentID], session.SessionID)
	}
	for _, agent := range slices.Sorted(maps.Keys(byAgent)) {
		filter := search.Filter{}.With(search.AgentID, agent)
		if agent == "" { // only imported records lack one
			filter = search.Filter{}.With(search.Source, identity.ActorIngest)
		}
		for ids := range slices.Chunk(byAgent[agent], idsPerSearch) {
			filters = append(filters, filter.With(search.SessionID, ids...))
		}
	}
	return filters
}
