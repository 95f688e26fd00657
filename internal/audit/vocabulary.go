// Package audit defines audit records and the words they are written in.
package audit

import (
	"fmt"
	"slices"
	"strings"
)

// Level is a classification. Levels compare with < and max.
type Level int16

// The levels, lowest first.
const (
	Public Level = iota
	Internal
	Confidential
	Restricted
)

// LevelNames is indexed by Level.
var LevelNames = []string{"PUBLIC", "INTERNAL", "CONFIDENTIAL", "RESTRICTED"}

func (l Level) String() string { return LevelNames[l] }

// ParseLevel reads a level's name in any letter case.
func ParseLevel(name string) (Level, error) {
	i, err := find(LevelNames, name, "level")
	return Level(i), err
}

// MarshalText writes the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads the level's name.
func (l *Level) UnmarshalText(text []byte) (err error) {
	*l, err = ParseLevel(string(text))
	return err
}

// Hook is the point in an agent's work at which it asks.
type Hook string

// The eight hooks.
const (
	PreContextInjection Hook = "PRE_CONTEXT_INJECTION"
	PreToolCall         Hook = "PRE_TOOL_CALL"
	MCPToolCall         Hook = "MCP_TOOL_CALL"
	PostToolResponse    Hook = "POST_TOOL_RESPONSE"
	PreOutput           Hook = "PRE_OUTPUT"
	SecretAccess        Hook = "SECRET_ACCESS"
	AgentInvocation     Hook = "AGENT_INVOCATION"
	SessionReset        Hook = "SESSION_RESET"
)

// Hooks lists every hook.
var Hooks = []Hook{
	PreContextInjection, PreToolCall, MCPToolCall, PostToolResponse,
	PreOutput, SecretAccess, AgentInvocation, SessionReset,
}

// ParseHook reads a hook's name in any letter case.
func ParseHook(name string) (Hook, error) {
	i, err := find(Hooks, name, "hook type")
	return Hooks[i], err
}

// CallsTool reports whether the hook asks to run a tool.
func (h Hook) CallsTool() bool { return h == PreToolCall || h == MCPToolCall }

// Decision is what policy answered.
type Decision string

// The decisions.
const (
	Allow           Decision = "ALLOW"
	Redact          Decision = "REDACT"
	Confirm         Decision = "CONFIRM" // the caller asks the person at the keyboard
	RequireApproval Decision = "REQUIRE_APPROVAL"
	Block           Decision = "BLOCK"
)

// Decisions lists every decision, weakest first.
var Decisions = []Decision{Allow, Redact, Confirm, RequireApproval, Block}

// Permits reports whether the action may go ahead without another word from the gate.
// The gate never hears the answer to a CONFIRM, so it must take the action to have run.
func (d Decision) Permits() bool { return d == Allow || d == Redact || d == Confirm }

func find[T ~string](names []T, name, what string) (int, error) {
	if i := slices.Index(names, T(strings.ToUpper(name))); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("%.64q is not a %s; use one of %v", name, what, names)
}
