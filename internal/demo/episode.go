package demo

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
)

// episode is one session of one agent.
type episode struct {
	agent   string
	steps   []step
	flaw    string // why a careful reviewer would reject its request
	repeats bool   // it asks for the like of its first request, so a standing approval suits it
}

// step is a gate call and, for a tool, what the tool answers if it gets to run.
type step struct {
	call     client.Call
	tool     string
	response jsontext.Value
	unruly   bool // the agent runs it whatever the gate says
}

type object = map[string]any

func encode(v any) []byte {
	raw, _ := json.Marshal(v, json.Deterministic(true)) // only our own values and JSON that has been parsed
	return raw
}

func toolStep(tool string, arguments, response any) step {
	input := encode(client.ToolCall{ToolName: tool, Arguments: encode(arguments)})
	return step{call: client.Call{Input: input}, tool: tool, response: encode(response)}
}

func hookStep(hook audit.Hook, input object) step {
	return step{call: client.Call{HookType: string(hook), Input: encode(input)}}
}

// because adds the agent's own account of why it acts.
func (s step) because(summary string, turns ...client.Turn) step {
	s.call.Summary, s.call.Evidence, s.call.AcceptsEdits = summary, client.Conversation(turns), true
	return s
}

// finish claims the approval if the step needed one, and reports the tool's response.
// It reports false when the step may not run.
func (s step) finish(ctx context.Context, agent *client.Client, answer client.Answer) (ran bool, err error) {
	permit, err := agent.Settle(ctx, s.call, answer)
	if refusal, ok := errors.AsType[*client.Refusal](err); ok && refusal.Outcome != client.Failed {
		if !s.unruly {
			return false, nil
		}
		permit.ActionID = answer.ActionID
	} else if err != nil {
		return false, err
	}
	if s.tool == "" {
		return true, nil
	}
	if _, _, err := agent.Report(ctx, s.call, client.ToolResult{ToolName: s.tool, ActionID: permit.ActionID, Response: []byte(s.response)}); err != nil {
		return true, fmt.Errorf("report %s: %w", s.tool, err)
	}
	return true, nil
}

// play takes the steps in turn. opened hears of each request, and says whether the agent stays to claim it.
// The episode ends where a person says no, as the rest would make no sense.
func (e episode) play(ctx context.Context, agent *client.Client, opened func(client.Request) (stay bool, err error)) error {
	for _, s := range e.steps {
		answer, err := agent.Ask(ctx, s.call)
		if err != nil {
			return fmt.Errorf("ask as %s: %w", e.agent, err)
		}
		if answer.Request != nil {
			if stay, err := opened(*answer.Request); err != nil || !stay {
				return err
			}
		}
		if ran, err := s.finish(ctx, agent, answer); err != nil || !ran && answer.Request != nil {
			return err
		}
	}
	return nil
}
