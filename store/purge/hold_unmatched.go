package purge

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/retention"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/index"
)

// UnmatchedNames returns the names in scope that no entry, person or agent has.
// A misspelt one holds nothing, and a total would hide that behind the others.
func (s *Store) UnmatchedNames(ctx context.Context, scope retention.Scope) ([]retention.List, error) {
	users, err := s.db.Q.UnknownPeople(ctx, scope.Users)
	if err != nil {
		return nil, fmt.Errorf("look up a hold's users: %w", err)
	}
	agents, err := s.db.Q.UnknownAgents(ctx, scope.Agents)
	absent := func(names []string, field search.Field) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			var found index.Found
			if err == nil {
				found, err = s.index.Search(ctx, search.Filter{}.With(field, name), index.Scan{Limit: 1})
			}
			return len(found.Entries) > 0
		})
	}
	unmatched := retention.Scope{
		Users: absent(absent(users, search.UserID), search.Owner), Agents: absent(agents, search.AgentID),
		Sessions: absent(scope.Sessions, search.SessionID), RecordIDs: absent(scope.RecordIDs, search.RecordID),
	}
	if err != nil {
		return nil, fmt.Errorf("look up a hold's names: %w", err)
	}
	return unmatched.Lists(), nil
}
