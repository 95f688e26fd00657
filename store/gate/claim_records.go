package gate

import (
	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/writer"
)

// planBlock prepares the audit record of a claim that policy forbids. It is a block like any
// other, so that whatever lists, counts, traces or watches blocks has it too.
func (s *Store) planBlock(c *claim, b snapshot) *gatePlan {
	if !isBlock(c.forbidden) {
		return nil
	}
	rule := policy.RuleApprovalOutdated
	if c.verdict.Decision == audit.Block {
		rule = c.verdict.Rule
	}
	v := c.holding(b).blocked(c.verdict, c.call, rule, fault.From(c.forbidden).Message)
	v.RulesEvaluated, v.TaintAfter = list.Union(nil, v.RulesEvaluated...), b.session.Taint
	return s.planRecord(c, b, v)
}

// planEdited prepares the audit record of an action as a reviewer changed it. That of the ask
// has what did not run, so searches, traces, holds and streams would otherwise miss what did.
func (s *Store) planEdited(c *claim, b snapshot) *gatePlan {
	if c.forbidden != nil || len(c.request.Edits) == 0 {
		return nil
	}
	v := c.verdict
	v.Decision, v.Reason, v.WouldHave = audit.Allow, "A reviewer edited the action, and the agent claimed it.", ""
	v.TaintAfter, b.session.Taint = v.TaintGranted, v.TaintGranted // the claim's own entry has any rise
	return s.planRecord(c, b, v)
}

func (s *Store) planRecord(c *claim, b snapshot, v policy.Verdict) *gatePlan {
	asked := &ask{actor: c.actor, sent: client.Call{Correlation: c.request.Correlation}, actionID: database.NewShortID("act")}
	return &gatePlan{ask: asked, snapshot: b, verdict: v, stored: b.settings.Policy.Store(c.call, v)}
}

func isBlock(refusal error) bool {
	coded := fault.From(refusal)
	return coded != nil && coded.Code == approval.ErrBlocked.Code
}

// recordBlock records a claim that has been refused as blocked.
func (s *Store) recordBlock(tx *writer.Tx, c *claim, b snapshot) {
	p := c.block
	if p == nil { // the reason came to light under the lock
		p = s.planBlock(c, b)
	}
	flow := dataFlow{
		actor: p.actor, snapshot: p.snapshot, verdict: p.verdict, content: p.stored.Content,
		actionID: c.request.Action.ID, requestID: c.request.ID, recordIDs: c.request.Action.RecordIDs, carries: c.carried(tx, p.sessionKey),
	}
	if flow.kind() == lineage.Read {
		flow.traced = new("") // when the response was first reported
	}
	s.recordLineage(tx, p.record(tx, flow, audit.AtClaim), flow)
}
