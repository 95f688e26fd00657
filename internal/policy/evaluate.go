package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/limit"
)

// Session is what the store knows that bears on a call.
type Session struct {
	Taint audit.Level
	// Chain is the agents that delegated down to this session, and Depth the most steps in which any did.
	Chain []string
	Depth int
	// Arguments, for a response, are those of the call that it answers.
	Arguments []byte
	// Server, for a response, is that of the call that it answers.
	Server string
	// CalleeTaint, for a response, is the taint of the sessions that this one delegated to.
	CalleeTaint audit.Level
	// Cited, for an output, is the highest level of the lineage that it names.
	Cited audit.Level
	// Now is the gate's time. A caller has no say in it.
	Now   time.Time
	Facts fact.Set
	// Used is the totals that the call counts against. One that is missing is 0.
	Used map[Account]limit.Amount
	// Escalated says that a reviewer has passed this very action up, so that neither its checks nor its user can settle it.
	Escalated bool

	unobserved bool // a policy's own tests are of its rules
	blind      bool // in a replay: a fact that is missing may have been known
}

// Verdict is policy's answer to a call.
type Verdict struct {
	Decision       audit.Decision
	Reason         string
	Rule           string   // the rule that decided
	RulesEvaluated []string // the built-in rules that ran, then the file's rules that matched
	Flagged        bool     // a warn rule matched
	NotEnforced    bool     // the caller said that it cannot withhold or redact this response

	TaintAfter   audit.Level // the session's taint after this answer
	TaintGranted audit.Level // its taint once the call is allowed or claimed

	Class   Classification // of the data that the call reads or sends
	Output  *Output        // where it sends data; nil when it sends none
	Records []Record

	Redacted     []byte        // the canonical input after redaction; nil when nothing was redacted
	Requirements []Requirement // with REQUIRE_APPROVAL, at least one

	Charges []Charge
	// Likeness is set where every rule that holds the call has standing. It has one text for each, which is
	// equal for the calls that the rule takes to be alike. It quotes the input unmasked.
	Likeness  []string
	WouldHave audit.Decision // of an observed call: the decision that was not enforced

	Waived              bool // a rule would have asked, but its checks pass
	ReadFacts, ReadTime bool // the verdict may change with the session's facts, or with the time

	asking   []*rule // the file's rules behind Requirements
	outcomes []outcome
	lookups  []fact.Call
	response *fact.Response
	resets   bool
	enforced bool // observing does not lift it

	effect     effect
	ceiling    audit.Level // the callee's
	declared   audit.Level // the level that the data had whatever policy says
	unknowable bool        // in a replay: a rule needed a value that the record does not hold
}

// Classification is a level with the grounds for it.
type Classification struct {
	Level  audit.Level
	Rule   string // such as "sources: search_*"
	Reason string
}

// Evaluate judges a call. It fails closed: what cannot be evaluated is blocked.
func (p *Policy) Evaluate(c Call, s Session) Verdict {
	v := Verdict{TaintAfter: s.Taint, TaintGranted: s.Taint, declared: max(c.declared, s.CalleeTaint, s.Cited)}
	sc := p.newScope(c, s)
	p.applyBuiltins(&v, sc, s)
	v.enforced = v.effect == block
	if settled := p.applyRules(&v, sc); !settled {
		p.applyFallback(&v, c.Hook)
	}
	p.applyLimits(&v, sc)
	// The gate never hears the user's answer, so it cannot clear a taint on the strength of it.
	if v.effect == confirm && (!c.CanConfirm || s.Escalated || c.Hook == audit.SessionReset) {
		v.effect = requireApproval
	}
	if v.effect == requireApproval {
		v.Likeness = v.likenessOf(sc)
	} else {
		v.Requirements = nil
	}
	v.Decision, v.ReadFacts, v.ReadTime = v.effect.decision(), sc.readFacts, sc.readTime || sc.readFacts
	if v.NotEnforced = c.AlreadySeen && v.Decision != audit.Allow; v.NotEnforced {
		v.Reason = "Not enforced: the agent's host keeps this result as it is. " + v.Reason
	}
	p.observe(&v, c, s)
	p.noteFacts(&v, c, s)
	sc.spent = 0 // a costly condition must not hide whose data the call touched
	v.Records = p.recordsOf(sc)
	// A response is already in the caller's hands, whatever we answer.
	if v.Decision.Permits() || c.Hook == audit.PostToolResponse {
		v.TaintAfter = v.TaintGranted
	}
	return v
}

// consider lets a rule decide if its effect is the strongest so far.
func (v *Verdict) consider(e effect, rule, reason string) {
	v.Flagged = v.Flagged || e == warn
	if v.Rule == "" || e > v.effect {
		v.effect, v.Rule, v.Reason = e, rule, reason
	}
}

// applyRules reports whether a rule has taken the place of the default.
func (p *Policy) applyRules(v *Verdict, sc *scope) (settled bool) {
	for _, ru := range p.rules {
		if !slices.Contains(ru.hooks, sc.call.Hook) {
			continue
		}
		holds, err := ru.when.holds(sc)
		if !holds && err == nil {
			continue
		}
		settled = settled || ru.effect.settles()
		v.RulesEvaluated = append(v.RulesEvaluated, ru.id)
		switch {
		case err != nil:
			p.failed(v, "Rule", ru.id, err)
			v.enforced = v.enforced || ru.effect == redact // or the call would run unredacted
		case ru.effect.asks():
			v.applyAsking(ru, sc)
		case ru.effect != redact || v.redactBy(ru, sc.call):
			v.consider(ru.effect, ru.id, ru.reason)
		}
		if sc.spent > costLimit {
			v.enforced = true // a later rule may redact
			break
		}
	}
	return settled
}

// failed blocks a call for which a rule or a limit could not be evaluated.
func (p *Policy) failed(v *Verdict, kind, id string, err error) {
	if errors.Is(err, errNotRecorded) {
		v.unknowable = true
		return
	}
	v.consider(block, id, fmt.Sprintf("%s %s could not be evaluated: %s.", kind, id, p.cause(err)))
}

// cause words an evaluation error for the record; such errors can quote the input.
func (p *Policy) cause(err error) string {
	return cut(p.MaskText(strings.Replace(err.Error(), "no such overload", "a value is not of the type that the condition needs", 1)), 200)
}

// applyFallback decides a call that no rule of the file settles.
func (p *Policy) applyFallback(v *Verdict, hook audit.Hook) {
	e, rule, reason := p.fallbackAt(hook)
	if rule == "" {
		return
	}
	v.RulesEvaluated = append(v.RulesEvaluated, rule)
	v.consider(e, rule, reason)
	if e.asks() {
		v.Requirements = []Requirement{DefaultRequirement(rule, reason)}
	}
}

func (p *Policy) fallbackAt(hook audit.Hook) (e effect, rule, reason string) {
	switch {
	case hook.CallsTool():
		return p.fallback, RuleDefault, "No rule decides this call, and the default is " + effectNames[p.fallback] + "."
	case hook == audit.SecretAccess:
		return block, RuleSecretAccess, "No rule allows access to this secret."
	case hook == audit.SessionReset:
		return requireApproval, RuleSessionReset, "A reset clears the session's taint, so it needs approval."
	}
	return allow, "", ""
}
