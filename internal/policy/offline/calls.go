// Package offline runs a file of calls through a policy, with no server.
package offline

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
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

func parseStep(item batch.Item) (step policy.Step, err error) {
	var l line
	if err := json.Unmarshal(item.JSON, &l, json.MatchCaseInsensitiveNames(true)); err != nil {
		return step, fmt.Errorf("a call must be a JSON object in UTF-8: %w", err)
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

// Each calls take with every call in a file of JSON Lines or a JSON array, and the number of its line.
func Each(calls io.Reader, take func(line int, step policy.Step) error) error {
	items, err := batch.NewScanner(calls, math.MaxInt64)
	if err != nil {
		return err
	}
	for taken := 0; ; taken++ {
		item, err := items.Next()
		switch {
		case errors.Is(err, io.EOF) && taken == 0:
			return errors.New("the file holds no calls")
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		step, err := batch.Parse(item, parseStep)
		if err == nil {
			err = take(item.Line, step)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", item.Place, err)
		}
	}
}
