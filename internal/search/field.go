// Package search says which ledger entries and requests someone is looking
// for, and holds the format of the index that finds entries quickly.
package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

// Field is something that entries can be found by. Its value is its name in a URL.
type Field string

// The fields of an entry.
const (
	RequestID     Field = "request_id"
	CorrelationID Field = "correlation_id"
	ExecutionID   Field = "execution_id"
	SessionID     Field = "session_id"
	RecordID      Field = "record_id"
	UserID        Field = "user_id"
	Owner         Field = "owner"
	Tool          Field = "tool"
	Channel       Field = "channel"
	DecidedBy     Field = "decided_by" // the rule that decided
	Rule          Field = "rule"       // any rule that was evaluated
	AgentID       Field = "agent_id"
	Decision      Field = "decision"
	Hook          Field = "hook_type"
	Taint         Field = "taint" // after the entry
	TaintBefore   Field = "taint_before"
	Mark          Field = "mark"
	Source        Field = "source"
	Kind          Field = "kind"
)

// Fields lists every field. Those that tend to rule out the most come first,
// and a search asks the index in this order.
var Fields = []Field{
	RequestID, CorrelationID, ExecutionID, SessionID, RecordID, UserID, Owner, Tool, Channel,
	Mark, DecidedBy, Rule, AgentID, Decision, Hook, Taint, TaintBefore, Source, Kind,
}

// Sources lists the values of Source.
var Sources = []string{
	identity.ActorGate, identity.ActorIngest, identity.ActorAgent,
	identity.ActorPerson, identity.ActorCommand, identity.ActorSystem,
}

// NamesPerson reports whether the field is matched in any letter case, as makers are.
func (f Field) NamesPerson() bool { return f == UserID || f == Owner }

// Choices lists the values that the field can have, or nothing when it is free text.
func (f Field) Choices() []string {
	switch f {
	case Decision:
		return names(audit.Decisions)
	case Hook:
		return names(audit.Hooks)
	case Taint, TaintBefore:
		return audit.LevelNames
	case Mark:
		return audit.Marks
	case Source:
		return Sources
	case Kind:
		return append([]string{AnyKind}, names(ledger.Kinds)...)
	}
	return nil
}

func names[T ~string](values []T) []string {
	all := make([]string, len(values))
	for i, value := range values {
		all[i] = string(value)
	}
	return all
}

// choose returns the choice that value spells, in any letter case.
func choose(name, value string, choices []string) (string, error) {
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(value)) })
	if i < 0 {
		return "", invalid(name, fmt.Sprintf("%.64q is not one of %s", value, strings.Join(choices, ", ")))
	}
	return choices[i], nil
}
