package agent

import (
	"bytes"
	"context"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// Claude Code keeps the original of a result whose replacement does not fit the
// tool's type, and it keeps every error. So before the model reads a turn's
// results, the hook looks whether what policy took out is still there.

// minWordBytes is the least that counts as a word: shorter ones are in any text.
const minWordBytes = 4

// delivery is a result that the model is not meant to see as it is.
type delivery struct {
	Result      client.ToolResult
	Replacement jsontext.Value `json:",omitzero"`
}

func (h Hook) deliveryNote(session, toolUseID string) note {
	return h.State.callNote("delivery", session, toolUseID)
}

func (h Hook) expectDelivery(event hookEvent, result client.ToolResult, reply hookReply) {
	if reply.Output.UpdatedOutput != nil || (event.stage == afterFailure && reply.Decision != "") {
		_ = h.deliveryNote(event.SessionID, event.ToolUseID).write(delivery{result, reply.Output.UpdatedOutput}) // the reply must go out regardless
	}
}

// checkDelivery ends the turn if a decision did not take, and has the record say so.
func (h Hook) checkDelivery(ctx context.Context, event hookEvent) hookReply {
	var tools []string
	for _, shown := range event.Batch {
		var expected delivery
		if !h.deliveryNote(event.SessionID, shown.ToolUseID).take(&expected) {
			continue
		}
		if !expected.Result.AlreadySeen {
			if !expected.dropped(shown) {
				continue
			}
			expected.Result.AlreadySeen = true
			if gate, call, err := h.open(event); err == nil {
				_, _, _ = gate.Report(ctx, call, expected.Result) // it refuses again
			}
		}
		tools = append(tools, shown.ToolName)
	}
	if tools == nil {
		return hookReply{}
	}
	return hookReply{Continue: new(false), StopReason: "Countersign: " + h.Host.Title + " would not take what policy withholds out of the result of " +
		strings.Join(tools, " and ") + ", so this turn ends before the model reads it. Use /rewind or /clear: your next message would send it."}
}

// dropped reports whether what is shown has words that only the original had, and none that only its replacement has.
func (d delivery) dropped(shown hookEvent) bool {
	original, replacement, asked := wordsIn(d.Result.Response), wordsIn(d.Replacement), wordsIn(shown.ToolInput)
	leaked := false
	for word := range wordsIn(shown.ToolResponse) {
		if replacement[word] && !original[word] {
			return false
		}
		leaked = leaked || (original[word] && !replacement[word] && !asked[word])
	}
	return leaked
}

func wordsIn(document []byte) map[string]bool {
	words := map[string]bool{}
	decoder := jsontext.NewDecoder(bytes.NewReader(document), jsontext.AllowInvalidUTF8(true))
	for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
		for word := range strings.FieldsFuncSeq(token.String(), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			if len(word) >= minWordBytes {
				words[word] = true
			}
		}
	}
	return words
}
