package policies

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/db"
)

// responsesAtOnce bounds the memory that the responses of one batch take.
const responsesAtOnce = 200

// replay runs gate calls and claims through a simulation of the draft, and returns how many were calls.
func (s *Store) replay(ctx context.Context, draft *policy.Policy, run *policy.Simulation, entries []ledger.Entry) (calls int64, err error) {
	for batch := range slices.Chunk(entries, responsesAtOnce) {
		answered, err := s.answeredSteps(ctx, draft, batch)
		if err != nil {
			return calls, err
		}
		for _, entry := range batch {
			record := ledger.RecordOf(entry.Body)
			if canon.Text(canon.Member(entry.Leaf, "kind")) == string(ledger.KindClaim) {
				run.Claim(canon.Text(canon.Member(record, "request_id")), timeAt(record, "at"))
				continue
			}
			if marks := canon.Member(record, "metadata", "marks"); bytes.Contains(marks, []byte(audit.AtClaim)) || bytes.Contains(marks, []byte(audit.AsEdited)) {
				calls++
				continue // the call was replayed when it was asked
			}
			call := recordedCall(entry.Index, record)
			if step, kept := answered[entry.Index]; kept {
				if err := addResponse(&call, step); err != nil {
					return calls, fmt.Errorf("read the step of entry %d: %w", entry.Index, err)
				}
			}
			run.Call(call)
			calls++
		}
	}
	return calls, nil
}

// answeredSteps returns, by the entry of the response, what sessions still hold of the responses that the draft takes facts from.
func (s *Store) answeredSteps(ctx context.Context, draft *policy.Policy, entries []ledger.Entry) (map[int64]db.AnsweredStepsRow, error) {
	if !draft.KeepsFacts() {
		return nil, nil
	}
	var actionIDs []string
	for _, entry := range entries {
		input := canon.Member(ledger.RecordOf(entry.Body), "input")
		if id := canon.Text(canon.Member(input, "action_id")); id != "" && draft.KeepsFactsOf(canon.Text(canon.Member(input, "tool_name"))) {
			actionIDs = append(actionIDs, id)
		}
	}
	rows, err := s.db.Q.AnsweredSteps(ctx, actionIDs)
	steps := map[int64]db.AnsweredStepsRow{}
	for _, row := range rows {
		steps[row.ResponseIdx] = row
	}
	return steps, err
}

func addResponse(to *policy.Recorded, step db.AnsweredStepsRow) error {
	var call approval.EarlierCall
	var response approval.Text
	if err := errors.Join(json.Unmarshal(step.Call, &call), json.Unmarshal(step.Response, &response)); err != nil {
		return err
	}
	to.Arguments, to.Server = canon.Member(call.Input, "arguments"), canon.Text(canon.Member(call.Input, "server"))
	if !response.Cut {
		to.Response = response.Text
	}
	return nil
}

// recordedCall reads one of the gate's own audit records.
func recordedCall(index int64, record []byte) policy.Recorded {
	c, metadata := ledger.ColumnsOf(ledger.KindAudit, identity.Actor{Type: identity.ActorGate}, record), canon.Member(record, "metadata")
	r := policy.Recorded{
		Index: index, Hook: audit.Hook(c.HookType), Agent: c.AgentID, SessionID: c.SessionID, RequestedBy: c.UserID,
		Input: canon.Member(record, "input"), Decision: audit.Decision(c.Decision), DecidedBy: c.DecidedBy, RequestID: c.RequestID,
		Overruled: slices.Contains(policy.GateRules, c.DecidedBy),
		At:        timeAt(record, "timestamp"), ActionID: canon.Text(canon.Member(record, "id")),
	}
	r.WouldHave = audit.Decision(canon.Text(canon.Member(metadata, "would_have")))
	r.CanConfirm = canon.Member(metadata, "can_confirm") != nil
	r.Personal = canon.Member(metadata, "personal_credential") != nil
	r.Covered = canon.Member(metadata, "standing_approval") != nil
	r.TaintBefore, _ = audit.ParseLevel(c.TaintBefore)
	r.TaintAfter, _ = audit.ParseLevel(c.TaintAfter)
	return r
}

func timeAt(record []byte, name string) time.Time {
	at, _ := time.Parse(time.RFC3339, canon.Text(canon.Member(record, name))) // the gate wrote it
	return at
}
