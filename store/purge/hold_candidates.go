package purge

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/db"
	"github.com/countersign-desk/countersign/store/index"
)

// This file says where to look for what holds cover. The views held_entries and held_requests have the last word.

// ManySessions is more than are worth looking up one by one.
const ManySessions = 5000

func timeOfHold(h db.HoldNamesRow) search.Filter {
	return search.Filter{Period: search.Period{From: database.TimeOrZero(h.FromAt), To: database.TimeOrZero(h.ToAt)}}
}

// namedFilters select the entries that bear one of a hold's own names. It covers them all.
func namedFilters(h db.HoldNamesRow) []search.Filter {
	base := timeOfHold(h)
	if h.Everything {
		return []search.Filter{base}
	}
	return append(linkFilters(h, base), eitherOf(base, map[search.Field][]string{search.SessionID: h.Sessions, search.AgentID: h.Agents})...)
}

// coverFilters select at least the entries that the holds cover other than through a request.
func coverFilters(holds []db.HoldNamesRow) (filters []search.Filter) {
	for _, h := range holds {
		if h.FromAt != nil || h.ToAt != nil { // the index knows it only by the time of its import
			filters = append(filters, search.Filter{}.With(search.Kind, string(ledger.KindLineage)).With(search.Source, identity.ActorIngest))
		}
		if len(h.Reached) >= ManySessions {
			filters = append(filters, timeOfHold(h))
			continue
		}
		var sources []string
		if len(h.People) > 0 {
			sources = append(sources, identity.ActorPerson)
		}
		if h.NamesImporters {
			sources = append(sources, identity.ActorIngest)
		}
		filters = slices.Concat(filters, namedFilters(h),
			eitherOf(timeOfHold(h), map[search.Field][]string{search.SessionID: h.Reached, search.Source: sources}))
	}
	return filters
}

// tracedBy returns the entries that are nodes of the holds' traces, or enough of them to pass the limit.
func tracedBy(ctx context.Context, q *db.Queries, holds []db.HoldNamesRow, limit index.ReadLimit) ([]int64, error) {
	most := int64(math.MaxInt64)
	if limit == index.Bounded {
		most = quickEntries + 1
	}
	return q.HeldNodeIndexes(ctx, database.ColumnOf(holds, func(h *db.HoldNamesRow) string { return h.ID }), most)
}

// eachOfEither passes visit each entry once that is among found or others, which ascend.
func eachOfEither(found index.Candidates, others []int64, visit func([]int64) error) error {
	for indexes := range slices.Chunk(others, heldAtOnce) {
		if err := visit(indexes); err != nil {
			return err
		}
	}
	return found.Each(func(indexes []int64) error {
		return visit(slices.DeleteFunc(indexes, func(i int64) bool {
			_, visited := slices.BinarySearch(others, i)
			return visited
		}))
	})
}

// RequestsNear returns at least the requests that the holds cover, by number.
func RequestsNear(ctx context.Context, q *db.Queries, holds []db.HoldNamesRow) (search.Set, error) {
	var terms, sessions []string
	for _, h := range holds {
		if h.Everything || len(h.Reached) >= ManySessions {
			terms = append(terms, index.TermPending, index.TermEnded)
		}
		users := slices.Concat(h.Users, h.People)
		terms = slices.Concat(terms, index.Prefixed("agent:", h.Agents...), index.MakerTerms(users...), index.Prefixed("reviewer:", users...))
		sessions = slices.Concat(sessions, h.Sessions, h.Reached)
	}
	sets, setsErr := index.ReadRequestSets(ctx, q, terms)
	numbers, numbersErr := q.RequestNumbersBySession(ctx, sessions)
	return sets.WithAny(terms...).Or(search.SetOf(numbers...)), errors.Join(setsErr, numbersErr)
}
