// Package offline runs a file of calls through a policy, with no server.
package offline

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/plain"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/shell"
)

// line is a tool call with what it returned, or a gate call or audit record. Other members are ignored.
type line struct {
	SessionID   string   `json:"session_id"`
	Agent       string   `json:"agent"`
	AgentID     string   `json:"agent_id"`
	RequestedBy string   `json:"requested_by"`
	UserID      string   `json:"user_id"`
	Groups      []string `json:"groups"`
	CanConfirm  *bool    `json:"can_confirm"`
	At          string   `json:"at"`
	Now         string   `json:"now"`
	Timestamp   string   `json:"timestamp"`

	Tool      string         `json:"tool"`
	ToolName  string         `json:"tool_name"`
	Server    string         `json:"server"`
	Arguments jsontext.Value `json:"arguments"`
	Args      jsontext.Value `json:"args"`
	Result    jsontext.Value `json:"result"`
	Response  jsontext.Value `json:"response"`
	Error     jsontext.Value `json:"error"`

	// Of a coding agent's call. The first two are short for members of the third.
	Project string         `json:"project"`
	Folder  string         `json:"cwd"`
	Context jsontext.Value `json:"context"`

	HookType string         `json:"hook_type"`
	Input    jsontext.Value `json:"input"`
	ActionID string         `json:"action_id"`
}

func either(a, b jsontext.Value) jsontext.Value {
	if len(a) > 0 {
		return a
	}
	return b
}

func parseStep(text []byte) (step policy.Step, err error) {
	var l line
	if err := json.Unmarshal(text, &l, json.MatchCaseInsensitiveNames(true)); err != nil {
		return step, fmt.Errorf("each line must be one call, as a JSON object in UTF-8: %w", err)
	}
	step = policy.Step{
		SessionID: l.SessionID, Agent: cmp.Or(l.Agent, l.AgentID), RequestedBy: cmp.Or(l.RequestedBy, l.UserID), Groups: l.Groups,
		CanConfirm: l.CanConfirm == nil || *l.CanConfirm, ActionID: l.ActionID,
		Input: l.Input, Tool: cmp.Or(l.Tool, l.ToolName), Server: l.Server, Arguments: either(l.Arguments, l.Args),
		Response: either(l.Response, l.Result), Error: l.Error,
	}
	if step.Tool == "" && len(l.Input) == 0 && l.HookType == "" {
		return step, errors.New("a call needs tool and arguments, or hook_type and input")
	}
	if len(l.Input) == 0 && (len(l.Context) > 0 || l.Project+l.Folder != "") {
		var context any = l.Context
		if len(l.Context) == 0 {
			context = shell.Context{Project: cmp.Or(l.Project, l.Folder), Folder: cmp.Or(l.Folder, l.Project)}
		}
		if step.Input, err = json.Marshal(map[string]any{"context": context}); err != nil {
			return step, err
		}
	}
	if name, isMCP := strings.CutPrefix(step.Tool, "mcp__"); isMCP && step.Server == "" && strings.Contains(name, "__") {
		step.Server, step.Tool, _ = strings.Cut(name, "__") // as the hook sends it
	}
	if l.HookType != "" {
		if step.Hook, err = audit.ParseHook(l.HookType); err != nil {
			return step, err
		}
	}
	if at := cmp.Or(l.At, l.Now, l.Timestamp); at != "" {
		step.At, err = policy.ParseTime(at)
	}
	return step, err
}

// Each calls take with every call in a JSON Lines file, and the number of its line.
func Each(calls io.Reader, take func(number int, step policy.Step) error) error {
	lines := bufio.NewScanner(plain.Reader(calls))
	lines.Buffer(nil, audit.MaxRecordBytes)
	number, empty := 1, true
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		empty = false
		step, err := parseStep(lines.Bytes())
		if err == nil {
			err = take(number, step)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than the limit of %d MiB for a call", number, audit.MaxRecordBytes>>20)
	case err == nil && empty:
		return errors.New("the file holds no calls")
	default:
		return err
	}
}
