package gate

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/approvals"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/totals"
	"github.com/countersign-desk/countersign/store/writer"
)

// Claim spends an approval, once, and returns what to run. input is canonical.
func (s *Store) Claim(ctx context.Context, key identity.Key, id string, input []byte, idempotencyKey string) (client.Claim, error) {
	r, err := s.approvals.Guess(ctx, id)
	if err == nil && !r.AskedWith(key) {
		err = approvals.ErrNoRequest
	}
	if err != nil {
		return client.Claim{}, writer.Unavailable(err)
	}
	if r.Action.Hook == audit.SessionReset && (len(input) == 0 || string(input) == "null") {
		input = []byte("{}")
	}
	c := &claim{request: r, input: input, asked: s.approvals.InputTag(input), replay: replays.New(s.writer.DigestKey(), key, "claim", idempotencyKey, []byte(id), input)}
	if c.answers, err = s.answeredBy(ctx, r.Action); err != nil {
		return client.Claim{}, writer.Unavailable(err)
	}
	var refusal error
	err = s.submitOnSnapshot(ctx, subject{key: s.sessions.Key(key.Agent, r.Action.SessionID), hook: r.Action.Hook}, func(b snapshot) (_ writer.Op, err error) {
		if r.Action.Hook == audit.PreOutput {
			call, _ := policy.ParseCall(r.Action.Hook, input, key.Agent, "") // planClaim refuses what does not parse
			if b.cited, err = s.citedLevel(ctx, call); err != nil {
				return writer.Op{}, writer.Unavailable(err)
			}
		}
		b = c.lessons.teach(b)
		judged := b
		if c.first != nil {
			judged = b.forRetry(c.first)
		}
		s.planClaim(c, key, input, c.holding(judged))
		c.block, c.edited = s.planBlock(c, judged), s.planEdited(c, judged)
		c.charges = totals.Of(s.writer.DigestKey(), c.verdict)
		reads := []writer.Read{c.reads(), approvals.ByID.Read(id), c.replay.Read(), c.charges.Read()}
		return writer.Op{Reads: reads, Apply: func(tx *writer.Tx) (err error) {
			now, found := approvals.ByID.In(tx)[id]
			if !found {
				return approvals.ErrNoRequest
			}
			if approvals.LastEntry(now) != approvals.LastEntry(c.request) {
				c.request = now // it has changed since we read it
				return errStale
			}
			refusal, err = s.applyClaim(tx, c, b)
			return err
		}}, nil
	})
	if err == nil {
		err = refusal
	}
	if err != nil {
		return client.Claim{}, err
	}
	c.answer.Input = json.RawMessage(c.call.Input)
	return c.answer.Claim, nil
}

type claim struct {
	request approval.Request
	input   []byte
	asked   keyring.Tag
	answers *answeredCall // of a response
	lessons lessons
	charges totals.Charges
	replay  *replays.Replay
	first   *firstTry // of a retry that has to be judged again

	actor     // whose call is what would run
	verdict   policy.Verdict
	forbidden error
	block     *gatePlan // its record, if it is blocked
	edited    *gatePlan // the record of what would run, if a reviewer changed that
	content   policy.Content
	answer    claimAnswer
}

// claimAnswer is what is kept of a claim for its retries.
type claimAnswer struct {
	client.Claim
	First firstTry `json:"taint"`
}

// holding returns b with at least the taint of the ask: an agent that presents the input still holds it, whatever resets have come between.
func (c *claim) holding(b snapshot) snapshot {
	b.session.Taint = max(b.session.Taint, c.request.Action.Taint)
	return b
}

// carried is the lineage that the claim's own must name, since no inferred link crosses a reset.
func (c *claim) carried(tx *writer.Tx, session keyring.Tag) []string {
	if asked := c.request.Action.LineageID; asked != "" && sessions.ByKey.In(tx)[session].ResetAt > 0 {
		return []string{asked}
	}
	return nil
}

// planClaim rebuilds what the last approver saw from the caller's input, and asks today's policy about it.
func (s *Store) planClaim(c *claim, key identity.Key, input []byte, b snapshot) {
	action, edits := c.request.Action, c.request.Edits
	take := func(input []byte) (parses bool) {
		call, err := policy.ParseCall(action.Hook, input, key.Agent, action.RequestedBy)
		if err == nil {
			c.actor = s.newActor(key, action.SessionID, b.verified(call, key))
		}
		return err == nil
	}
	c.actor, c.forbidden = actor{key: key}, approval.ErrInputMismatch
	if c.asked != action.Asked || !take(input) {
		return
	}
	c.verdict = b.judge(c.call, c.answers)
	offered := c.verdict.Input(c.call)
	run, fits := approval.ApplyEdits(offered, edits)
	fits = fits && (bytes.Equal(run, input) || take(run))
	if fits && len(edits) > 0 {
		c.verdict = b.judge(c.call, c.answers)
		fits = bytes.Equal(c.verdict.Input(c.call), run)
	}
	switch c.forbidden = c.request.Forbids(c.verdict); {
	case c.forbidden != nil:
	case !fits || s.approvals.InputTag(offered) != action.Offered:
		c.forbidden = approval.ErrBlocked.Saying("Policy now redacts this action otherwise than it was approved. Ask again.")
	case action.Hook == audit.SessionReset && b.session.Taint > action.Level:
		c.forbidden = approval.ErrBlocked.Saying("The session has read %s data since this reset was asked for. Ask again.", b.session.Taint)
	default:
		c.content = b.settings.Policy.Content(c.call)
	}
}

// applyClaim returns a refusal, which has been recorded, or an error, which has changed nothing.
func (s *Store) applyClaim(tx *writer.Tx, c *claim, b snapshot) (refusal, err error) {
	if err := tx.CheckGateKey(c.key); err != nil {
		return nil, err
	}
	again, err := c.replay.Recall(tx, &c.answer)
	if err != nil {
		return nil, err
	}
	if again && c.lessons.used != nil {
		c.lessons.used = nil // the totals hold the first claim's own amount
		return nil, errStale
	}
	if !again && !c.lessons.bearOut(tx, s.sessions.Key(c.key.Agent, c.request.Action.SessionID), b, c.verdict, c.charges, false) {
		return nil, errStale
	}
	if c.forbidden == nil && c.overfillsCallee(tx, b) {
		c.forbidden = approval.ErrBlocked.Saying(tooManyMakers)
	}
	r := s.approvals.Tick(tx, approvals.ByID.In(tx)[c.request.ID])
	source := c.key.Actor(identity.ActorGate)
	next, refusal := approval.Claim(r, c.asked, c.forbidden, tx.Now)
	if again {
		refusal = c.forbidden
		if c.request.Action.Hook == audit.SessionReset {
			return nil, nil // it was done by the first claim
		}
		if refusal != nil && c.first == nil {
			c.first = new(c.answer.First)
			return nil, errStale
		}
		if refusal == nil && c.verdict.TaintGranted <= b.session.Taint {
			return nil, nil
		}
		if refusal == nil {
			refusal = approval.ErrAlreadyClaimed // a reset came between
		}
	}
	if isBlock(refusal) {
		s.recordBlock(tx, c, b)
	}
	if refusal != nil {
		return approvals.Refuse(tx, approvals.Attempt{What: "claim", Source: source}, r, refusal), nil
	}

	flow := dataFlow{
		actor: c.actor, snapshot: b, verdict: c.verdict, content: c.content, actionID: r.Action.ID, requestID: r.ID,
		recordIDs: policy.RecordIDs(c.verdict.Records, r.Action.RecordIDs...), carries: c.carried(tx, c.sessionKey),
	}
	flow.verdict.Decision = audit.Allow
	index, lineageID := tx.Next(), flow.lineageID()
	s.approvals.Put(tx, next, source, func(record *approvals.StepRecord) {
		record.TaintBefore, record.TaintAfter = b.session.Taint.String(), c.verdict.TaintGranted.String()
		record.PolicyVersion, record.LineageID = tx.Settings.PolicyVersion, lineageID
		record.Counted = c.charges.Counted(tx)
	})
	s.recordLineage(tx, lineageID, flow)
	if c.edited != nil {
		flow.verdict, flow.traced = c.edited.verdict, &lineageID
		c.edited.record(tx, flow, audit.AsEdited)
	}
	c.goAhead(tx, b, c.verdict, index)
	c.charges.Add(tx, index)
	c.learn(tx, c.verdict, r.Action.ID, true, index)
	c.answer = claimAnswer{client.Claim{ActionID: r.Action.ID, LineageID: lineageID}, firstTry{Before: b.session.Taint, After: c.verdict.TaintGranted, ActionID: r.Action.ID}}
	c.replay.Remember(tx, c.answer)
	return nil, nil
}
