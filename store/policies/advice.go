package policies

import (
	"context"
	"fmt"
	"slices"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
)

const (
	latelyEntries = 50_000
	// DescribedTools is how many of the tools seen lately come with their arguments.
	DescribedTools = 100
	maxArguments   = 20
)

// Tool is one that agents have asked to call.
type Tool struct {
	Name      string
	Calls     int64
	Arguments []Argument // of its latest few calls
}

// Argument is a name and a type. Values stay out, since an admin may not read records.
type Argument struct{ Name, Type string }

// ToolsSeenLately returns the tools of the gate calls among the latest entries, the busiest first.
func (s *Store) ToolsSeenLately(ctx context.Context) ([]Tool, error) {
	rows, err := s.db.Q.ToolsCalledLately(ctx, latelyEntries)
	if err != nil {
		return nil, fmt.Errorf("find the tools seen lately: %w", err)
	}
	var latest []int64
	for _, row := range rows[:min(len(rows), DescribedTools)] {
		latest = append(latest, row.Latest...)
	}
	bodies, err := s.db.Q.SmallBodies(ctx, latest)
	arguments := map[string][]Argument{}
	for _, row := range bodies {
		arguments[row.Tool] = withArguments(arguments[row.Tool], canon.Member(ledger.RecordOf(row.Body), "input", "arguments"))
	}
	tools := make([]Tool, len(rows))
	for i, row := range rows {
		tools[i] = Tool{row.Tool, row.Calls, arguments[row.Tool]}
	}
	return tools, err
}

var typeNames = map[byte]string{'"': "text", '{': "object", '[': "list", 't': "true or false", 'f': "true or false", 'n': "null", '0': "number"}

func withArguments(known []Argument, arguments []byte) []Argument {
	for name, value := range canon.Members(arguments) {
		if next := (Argument{string(name), typeNames[byte(value.Kind())]}); len(known) < maxArguments && !slices.Contains(known, next) {
			known = append(known, next)
		}
	}
	return known
}

// Observation returns the agents that the policy in force only observes or has observed, if there are any.
func (s *Store) Observation(ctx context.Context) (*policy.Observation, error) {
	now, err := s.db.Q.SettingsVersion(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the time: %w", err)
	}
	set, err := s.writer.FreshSettings(ctx)
	if err != nil {
		return nil, err
	}
	return set.Policy.Observation(now.Now), nil
}
