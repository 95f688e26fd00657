package policy

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
)

// someMonday is the time in a test or a rehearsal until a call gives one. It is fixed, so that the result is too.
var someMonday = time.Date(2026, time.January, 5, 12, 0, 0, 0, time.UTC)

// Step is a call as a file gives it: in a policy's tests, or to policy simulate.
type Step struct {
	SessionID, Agent, RequestedBy string
	Groups                        []string
	CanConfirm                    bool
	At                            time.Time   // zero for the time of the step before
	Taint                         audit.Level // the least that its session has by then

	Hook  audit.Hook // "" for a tool call
	Input jsontext.Value
	// These are short for members of Input.
	Tool, Server string
	Arguments    jsontext.Value

	ActionID        string         // by which a later step reports its response
	Response, Error jsontext.Value // what the tool answered, if that is known
}

func (s Step) call() (Call, error) {
	var members map[string]jsontext.Value
	if len(s.Input) > 0 && json.Unmarshal(s.Input, &members) != nil {
		return Call{}, errors.New("input must be an object, with each name once")
	}
	input := map[string]any{}
	for name, value := range members {
		input[name] = value
	}
	hook := audit.PreToolCall
	if s.Tool != "" {
		input["tool_name"] = s.Tool
	}
	if s.Server != "" {
		input["server"], hook = s.Server, audit.MCPToolCall
	}
	if len(s.Arguments) > 0 {
		input["arguments"] = s.Arguments
	}
	return s.parse(cmp.Or(s.Hook, hook), input)
}

func (s Step) parse(hook audit.Hook, input map[string]any) (Call, error) {
	canonical, err := canon.Marshal(input)
	if err != nil {
		return Call{}, err
	}
	c, err := ParseCall(hook, canonical, cmp.Or(s.Agent, "agent"), s.RequestedBy)
	c.Groups, c.CanConfirm = s.Groups, s.CanConfirm
	return c, err
}

func (s Step) response(to Call, actionID string) (Call, error) {
	input := map[string]any{"tool_name": to.Tool, "action_id": actionID}
	for name, value := range map[string]jsontext.Value{"response": s.Response, "error": s.Error} {
		if len(value) > 0 {
			input[name] = value
		}
	}
	return s.parse(audit.PostToolResponse, input)
}

// Rehearsal runs calls through a policy with no server. It takes people to say yes to all that they are asked.
type Rehearsal struct {
	world
	now        time.Time
	steps      int
	open       recent[string, Session] // by action id: what its response will need to know of a call
	unobserved bool
}

// Rehearse starts a rehearsal.
func (p *Policy) Rehearse() *Rehearsal {
	return &Rehearsal{world: world{policy: p}, now: someMonday}
}

// Scene is how a step went.
type Scene struct {
	Call
	Verdict
	CouldStand bool // it is held, but a standing approval given in full would have covered it

	policy *Policy
	known  Session
}

// Situation is what a reviewer would be told.
func (s Scene) Situation() Situation { return s.policy.Explain(s.Call, s.known, s.Verdict) }

// Take judges a step and then, unless it is blocked, runs it. It fails for a call that the gate would refuse.
func (r *Rehearsal) Take(step Step) (Scene, error) {
	c, err := step.call()
	if err != nil {
		return Scene{}, err
	}
	if r.steps++; !step.At.IsZero() {
		r.now = step.At
	}
	id := cmp.Or(step.ActionID, "step "+strconv.Itoa(r.steps))
	session := r.session(sessionName{c.Agent, step.SessionID})
	session.taint = max(session.taint, step.Taint)
	answered, _ := r.open.get(c.ActionID)
	scene := r.play(session, id, c, answered)
	if scene.Decision == audit.Block || !c.Hook.CallsTool() {
		return scene, nil
	}
	stored, _ := r.policy.Mask(scene.Verdict.Input(c))
	answered = Session{Arguments: canon.Member(stored, "arguments"), Server: c.Server}
	if len(step.Response)+len(step.Error) == 0 {
		if step.ActionID != "" {
			r.open.put(id, answered, entryBytes+len(stored))
		}
		return scene, nil
	}
	response, err := step.response(c, id)
	if err == nil {
		r.play(session, "", response, answered)
	}
	return scene, err
}

func (r *Rehearsal) play(session *worldSession, id string, c Call, known Session) Scene {
	known.Now, known.Facts, known.Taint, known.unobserved = r.now, session.facts, session.taint, r.unobserved
	v := r.judge(session, c, known)
	scene := Scene{Call: c, Verdict: v, CouldStand: session.couldStand(v, r.now), policy: r.policy, known: known}
	r.apply(actionOf(id, session.name, c, v), v.Decision != audit.Block, r.now)
	return scene
}

// Forgotten is how many sessions and totals were dropped to bound memory. One that came back started afresh.
func (w *world) Forgotten() int { return w.sessions.forgotten + w.totals.forgotten }

// RuleIDs returns the ids of the file's rules and limits, in its order.
func (p *Policy) RuleIDs() (ids []string) {
	for _, ru := range p.rulesAndLimits() {
		ids = append(ids, ru.id)
	}
	return ids
}

func (p *Policy) rulesAndLimits() []*rule {
	all := append([]*rule{}, p.rules...)
	for _, l := range p.limits {
		all = append(all, l.rule)
	}
	return all
}
