package gate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/keyring"
	"github.com/countersign-desk/countersign/internal/lineage"
	"github.com/countersign-desk/countersign/internal/list"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/store/database"
	"github.com/countersign-desk/countersign/store/replays"
	"github.com/countersign-desk/countersign/store/sessions"
	"github.com/countersign-desk/countersign/store/writer"
)

// actor is an agent at work in one of its sessions.
type actor struct {
	key        identity.Key
	call       policy.Call
	sessionID  string
	sessionKey keyring.Tag
	callee     sessions.Callee // of an invocation
}

func (s *Store) newActor(key identity.Key, sessionID string, call policy.Call) actor {
	a := actor{key: key, call: call, sessionID: sessionID, sessionKey: s.sessions.Key(key.Agent, sessionID)}
	if call.Hook == audit.AgentInvocation {
		a.callee.Session = lineage.Session{AgentID: call.Callee, SessionID: cmp.Or(call.CalleeSessionID, sessionID)}
		a.callee.Key = s.graph.SessionKey(a.callee.Session)
	}
	return a
}

// name is the tool, or what stands for one with another hook.
func (a actor) name() string {
	c := a.call
	return cmp.Or(c.Tool, c.Source, c.Secret, c.Callee, strings.ToLower(string(c.Hook)))
}

// reads names the rows that going ahead touches, beside the actor's own session.
func (a actor) reads() writer.Read {
	if a.call.Hook != audit.AgentInvocation {
		return writer.Read{}
	}
	return sessions.ByKey.Read(a.callee.Key)
}

// makers returns who is behind the call.
func (a actor) makers(b snapshot) []sessions.Maker {
	var makers []sessions.Maker
	for _, m := range []approval.Maker{
		{Part: approval.PartOwner, Name: b.settings.Agents[a.key.Agent].Owner},
		{Part: approval.PartRequester, Name: a.call.RequestedBy},
	} {
		for _, handle := range identity.HandlesIn(m.Name) {
			makers = append(makers, sessions.Maker{Maker: m, Handle: handle})
		}
	}
	return append(append(makers, sessions.KeyCreator(a.key)...), b.session.Makers...)
}

// maxInheritedMakers keeps a request, which names all its makers, quick to change.
const maxInheritedMakers = 100

const tooManyMakers = "A session can be delegated to on behalf of at most 100 people. Use a new callee_session_id."

// handDown returns a callee's makers with those behind this call.
func (a actor) handDown(b snapshot, inherited []sessions.Maker) []sessions.Maker {
	for _, m := range a.makers(b) {
		m.Part = approval.PartDelegator
		inherited = list.Union(inherited, m)
	}
	return inherited
}

func (a actor) overfillsCallee(tx *writer.Tx, b snapshot) bool {
	if a.call.Hook != audit.AgentInvocation {
		return false
	}
	return len(b.session.Makers) > maxInheritedMakers || len(a.handDown(b, sessions.ByKey.In(tx)[a.callee.Key].Makers)) > maxInheritedMakers
}

// goAhead applies to the sessions what follows from a call being allowed or claimed, at the entry index.
func (a actor) goAhead(tx *writer.Tx, b snapshot, v policy.Verdict, index int64) {
	own := sessions.ByKey.In(tx)[a.sessionKey]
	own.Taint = v.TaintGranted
	switch a.call.Hook {
	case audit.SessionReset:
		own.ResetAt, own.RaisedAt, own.Reads = index, 0, 0
	case audit.AgentInvocation:
		own.Callees = list.Union(own.Callees, a.callee)
		callee := sessions.ByKey.In(tx)[a.callee.Key]
		callee.Taint, callee.Depth = max(callee.Taint, own.Taint), max(callee.Depth, own.Depth+1)
		callee.Chain = list.Union(list.Union(callee.Chain, own.Chain...), a.key.Agent)
		callee.Makers = a.handDown(b, callee.Makers)
		sessions.Put(tx, a.callee.Key, callee, sessions.Use{AgentID: a.callee.AgentID, SessionID: a.callee.SessionID, Index: index})
	}
	a.keep(tx, own, index)
}

func (a actor) keep(tx *writer.Tx, own sessions.State, index int64) {
	own.Holder = cmp.Or(own.Holder, a.holder(tx.Settings))
	sessions.Put(tx, a.sessionKey, own, sessions.Use{AgentID: a.key.Agent, SessionID: a.sessionID, Index: index})
}

// Call is a call to the gate.
type Call struct {
	client.Call           // whose Input is canonical
	Body           []byte // the whole call, canonical
	IdempotencyKey string
}

// ask is a Call that has been checked.
type ask struct {
	actor
	sent     client.Call
	actionID string
	replay   *replays.Replay
	cited    audit.Level       // of an output that names its inputs
	first    *firstTry         // of a retry that has to be judged again
	answers  *answeredCall     // of a response whose call we know
	resumes  *approval.Request // that it repeats, and that was sent back or escalated
	lessons  lessons
}

func (s *Store) newAsk(key identity.Key, in Call) (*ask, error) {
	hook, err := audit.ParseHook(cmp.Or(in.HookType, string(audit.PreToolCall)))
	if err != nil {
		return nil, fault.Invalid("invalid_field", "hook_type: %v.", err).At("/hook_type")
	}
	if err := checkCall(in.Call); err != nil {
		return nil, err
	}
	call, err := policy.ParseCall(hook, in.Input, key.Agent, key.Requester(strings.TrimSpace(in.RequestedBy)))
	if err != nil {
		return nil, err
	}
	call.CanConfirm = in.CanConfirm
	a := &ask{
		actor: s.newActor(key, in.SessionID, call), sent: in.Call, actionID: database.NewShortID("act"),
		replay: replays.New(s.writer.DigestKey(), key, "gate", in.IdempotencyKey, in.Body),
	}
	return a, nil
}

// fillCorrelation gives the ids that the caller left out, the same to a call and to its response.
func (a *ask) fillCorrelation() {
	const length = 16 // a millisecond, and 32 random bits
	action := a.actionID
	if a.answers != nil {
		action = a.answers.ActionID
	}
	c, id := &a.sent.Correlation, strings.TrimPrefix(action, "act_")[:length]
	c.CorrelationID, c.ExecutionID = cmp.Or(c.CorrelationID, id), cmp.Or(c.ExecutionID, id)
}

var (
	traceID = regexp.MustCompile(`^[0-9a-f]{32}$`)
	spanID  = regexp.MustCompile(`^[0-9a-f]{16}$`)
)

func checkCall(c client.Call) error {
	if c.SessionID == "" {
		return fault.Invalid("missing_field", "session_id is required.").At("/session_id")
	}
	return cmp.Or(
		audit.CheckID("/session_id", c.SessionID),
		audit.CheckID("/requested_by", identity.Handle(c.RequestedBy)),
		audit.CheckID("/correlation/correlation_id", c.Correlation.CorrelationID),
		audit.CheckID("/correlation/execution_id", c.Correlation.ExecutionID),
		audit.CheckID("/correlation/parent_event_id", c.Correlation.ParentEventID),
		checkHexID("/correlation/trace_id", c.Correlation.TraceID, traceID, 32),
		checkHexID("/correlation/span_id", c.Correlation.SpanID, spanID, 16),
	)
}

func checkHexID(pointer, id string, form *regexp.Regexp, digits int) error {
	if id != "" && (!form.MatchString(id) || strings.Trim(id, "0") == "") {
		return fault.Invalid("invalid_field", "%s must be %d lower-case hex digits, not all zero.", pointer[1:], digits).At(pointer)
	}
	return nil
}
