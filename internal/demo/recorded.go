package demo

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/plain"
)

// RecordedCall is one line of a file of recorded tool calls. Other members are ignored.
type RecordedCall struct {
	SessionID        string         `json:"session_id,case:ignore"`
	Tool             string         `json:"tool,case:ignore"`
	Arguments        jsontext.Value `json:"arguments,case:ignore"`
	Result           jsontext.Value `json:"result,case:ignore"`
	UserRequest      string         `json:"user_request,case:ignore"`       // the first message of the session
	LastUserMessage  string         `json:"last_user_message,case:ignore"`  // the one before this call
	LastAgentMessage string         `json:"last_agent_message,case:ignore"` // what the agent said just before that

	turns []client.Turn // the messages so far, gathered from the session's lines
}

// ReadCalls reads JSON Lines.
func ReadCalls(r io.Reader) (calls []RecordedCall, err error) {
	lines := bufio.NewScanner(plain.Reader(r))
	lines.Buffer(nil, audit.MaxRecordBytes)
	turns := map[string][]client.Turn{}
	number := 1
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		call, err := parseCall(lines.Bytes())
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
		call.turns = call.continuing(turns[call.SessionID])
		turns[call.SessionID] = call.turns
		calls = append(calls, call)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("line %d is longer than the limit of %d MiB for a call", number, audit.MaxRecordBytes>>20)
	case err != nil:
		return nil, err
	case len(calls) == 0:
		return nil, errors.New("the file holds no calls")
	}
	return calls, nil
}

func parseCall(line []byte) (call RecordedCall, err error) {
	switch err := json.Unmarshal(line, &call); {
	case err != nil:
		return call, fmt.Errorf("each line must be one call, as a JSON object in UTF-8: %w", err)
	case call.SessionID == "" || call.Tool == "":
		return call, errors.New("a call needs session_id and tool")
	case call.Arguments != nil && call.Arguments.Kind() != '{':
		return call, errors.New("arguments must be an object")
	}
	return call, errors.Join(audit.CheckID("/session_id", call.SessionID), audit.CheckID("/tool", call.Tool))
}

// continuing adds what is new in this line to the session's messages, of which the first and the latest are kept.
// A line does not say what was said between its exchange and the one before.
func (r RecordedCall) continuing(turns []client.Turn) []client.Turn {
	const latest = 6
	if turns == nil || turns[0].Text == "" && r.UserRequest != "" {
		turns = []client.Turn{customer(r.UserRequest)}
	}
	sameProposal := r.LastAgentMessage == "" || len(turns) == 1 || r.LastAgentMessage == turns[len(turns)-2].Text
	if r.LastUserMessage == "" || r.LastUserMessage == turns[len(turns)-1].Text && sameProposal {
		return turns
	}
	exchange := []client.Turn{customer(r.LastUserMessage)}
	if r.LastAgentMessage != "" {
		exchange = slices.Insert(exchange, 0, client.Turn{Role: "assistant", Text: r.LastAgentMessage})
	}
	exchange[0].AfterGap = true
	return slices.Concat(turns[:1], turns[max(1, len(turns)+len(exchange)-latest):], exchange)
}

// Call is what the agent would have asked the gate, with the conversation as evidence.
func (r RecordedCall) Call() client.Call {
	input := encode(client.ToolCall{ToolName: r.Tool, Arguments: []byte(r.Arguments)})
	return client.Call{SessionID: r.SessionID, Input: input, Evidence: client.Conversation(r.turns)}
}

func (r RecordedCall) step() step { return step{call: r.Call(), tool: r.Tool, response: r.Result} }
