package gate

import (
	"cmp"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

// gateRecord is an audit record without its input.
type gateRecord struct {
	ID             string             `json:"id"`
	Timestamp      canon.Time         `json:"timestamp"`
	HookType       audit.Hook         `json:"hook_type"`
	SessionID      string             `json:"session_id"`
	AgentID        string             `json:"agent_id"`
	UserID         string             `json:"user_id,omitempty"`
	Decision       audit.Decision     `json:"decision"`
	Reason         string             `json:"reason"`
	RulesEvaluated []string           `json:"rules_evaluated"`
	TaintBefore    audit.Level        `json:"taint_before"`
	TaintAfter     audit.Level        `json:"taint_after"`
	Correlation    client.Correlation `json:"correlation"`
	Metadata       gateMetadata       `json:"metadata"`
}

type gateMetadata struct {
	PolicyVersion   int32    `json:"policy_version"`
	DecidedBy       string   `json:"decided_by"`
	Owner           string   `json:"owner"`
	Flagged         bool     `json:"flagged,omitzero"`
	NotEnforced     bool     `json:"not_enforced,omitzero"`
	RequestID       string   `json:"request_id,omitempty"`
	Answers         string   `json:"answers,omitempty"` // of a response: the action that it answers
	RecordIDs       []string `json:"record_ids,omitempty"`
	Masked          []string `json:"masked,omitempty"`
	LineageID       string   `json:"lineage_id,omitempty"`
	RecordsReturned int      `json:"records_returned,omitzero"`

	CanConfirm       bool             `json:"can_confirm,omitzero"`
	Personal         bool             `json:"personal_credential,omitzero"`
	WouldHave        audit.Decision   `json:"would_have,omitempty"`
	StandingApproval string           `json:"standing_approval,omitempty"`
	Ballots          []int64          `json:"ballots,omitempty"` // the entries that gave the standing approval
	Counted          []totals.Counted `json:"counted,omitempty"`
	FailedChecks     []string         `json:"failed_checks,omitempty"`
	Marks            []string         `json:"marks,omitempty"`
}

// record appends the call's audit record, and returns the id that it gives to the call's lineage.
func (p *gatePlan) record(tx *writer.Tx, flow dataFlow, marks ...string) (lineageID string) {
	draft := p.draft
	if draft.Body == nil {
		var counted []totals.Counted
		if flow.verdict.Decision.Permits() {
			counted = p.charges.Counted(tx)
		}
		var err error
		if draft, err = p.draftRecord(flow, counted, marks); err != nil {
			tx.Fail(err)
			return ""
		}
	}
	tx.Append(draft.Dated(canon.At(tx.Now)))
	return draft.Columns.LineageID
}

// isSettled reports whether the plan's record can be drafted before the lock, because nothing
// that is found there can change it. Most are, and commits follow one another that much sooner.
func (p *gatePlan) isSettled() bool {
	return !p.shortcut.taken && len(p.verdict.Charges) == 0 && p.call.Hook != audit.AgentInvocation
}

func (p *gatePlan) draftRecord(flow dataFlow, counted []totals.Counted, marks []string) (ledger.Draft, error) {
	v, set := &flow.verdict, p.snapshot.settings
	if p.shortcut.standing != "" && v.Decision.Permits() {
		marks = append(marks, audit.StandingApproval)
	}
	r := gateRecord{
		ID: p.actionID, HookType: p.call.Hook, SessionID: p.sessionID, AgentID: p.key.Agent,
		UserID: p.call.RequestedBy, Decision: v.Decision, Reason: v.Reason, RulesEvaluated: v.RulesEvaluated,
		TaintBefore: p.snapshot.session.Taint, TaintAfter: v.TaintAfter, Correlation: p.sent.Correlation,
		Metadata: gateMetadata{
			PolicyVersion: set.PolicyVersion, DecidedBy: v.Rule, Flagged: v.Flagged, NotEnforced: v.NotEnforced,
			Masked: p.stored.Masked, Counted: counted,
			Owner: identity.Handle(set.Agents[p.key.Agent].Owner), RecordIDs: flow.recordIDs,
			RequestID: flow.requestID, LineageID: flow.lineageID(), RecordsReturned: p.call.RecordsNamed(),
			CanConfirm: p.call.CanConfirm, Personal: p.call.Personal, WouldHave: v.WouldHave,
			StandingApproval: p.shortcut.standing, Ballots: p.shortcut.ballots,
			FailedChecks: v.FailedChecks(), Marks: append(v.Marks(), marks...),
		},
	}
	if p.answers != nil {
		r.Metadata.Answers, r.Metadata.RequestID = p.answers.ActionID, cmp.Or(flow.requestID, p.answers.RequestID)
	}
	canonical, err := canon.Marshal(&r)
	if err != nil {
		return ledger.Draft{}, err
	}
	// The input may be megabytes, and is canonical already.
	return ledger.Undated(ledger.KindAudit, ledger.SourceOf(p.source()), canon.With(canonical, "input", p.stored.Input)), nil
}

func (p *gatePlan) recordIDs() []string {
	if p.answers != nil {
		return policy.RecordIDs(p.verdict.Records, p.answers.RecordIDs...)
	}
	return policy.RecordIDs(p.verdict.Records)
}
