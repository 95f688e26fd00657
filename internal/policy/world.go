package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/limit"
)

// About what each thing that a world remembers takes in memory, beside its texts.
const (
	entryBytes    = 300
	standingBytes = 500
	maxStanding   = 32 // in one session
)

// world stands in for the store where there is none: in a policy's tests, and in simulations. Its memory is bounded.
type world struct {
	policy   *Policy
	sessions recent[sessionName, *worldSession]
	totals   recent[Account, limit.Total]
}

type sessionName struct{ agent, id string }

type worldSession struct {
	name     sessionName
	taint    audit.Level
	facts    fact.Set
	standing []*supposedStanding

	// Of a session that is replayed from its records.
	recorded  audit.Level // the taint after its last call, as it really was
	explained bool        // a rise since then has already been applied under the draft
	blind     bool        // a response that would have given facts is not on file
}

func (w *world) session(name sessionName) *worldSession {
	session, known := w.sessions.get(name)
	if !known {
		session = &worldSession{name: name}
	}
	w.keep(session)
	return session
}

func (w *world) keep(s *worldSession) {
	w.sessions.put(s.name, s, entryBytes+len(s.name.agent)+len(s.name.id)+s.facts.Size()+len(s.standing)*standingBytes)
}

// judge evaluates a call with what the world knows of its session and its totals.
func (w *world) judge(session *worldSession, c Call, known Session) Verdict {
	known.Taint, known.Facts, known.blind = session.taint, session.facts, session.blind
	v := w.policy.Evaluate(c, known)
	if len(v.Charges) == 0 {
		return v
	}
	known.Used = map[Account]limit.Amount{}
	for _, charge := range v.Charges {
		total, _ := w.totals.get(charge.Account)
		known.Used[charge.Account] = total.Within(charge.Within(), known.Now).Sum
	}
	return w.policy.Evaluate(c, known)
}

// action is what follows from a call if it goes ahead.
type action struct {
	id              string
	hook            audit.Hook
	session, callee sessionName
	level           audit.Level // of its data
	verdict         Verdict     // only as far as facts and limits need it
}

func actionOf(id string, session sessionName, c Call, v Verdict) action {
	a := action{id: id, hook: c.Hook, session: session, level: v.Class.Level, callee: sessionName{c.Callee, cmp.Or(c.CalleeSessionID, session.id)}}
	if v.Output != nil {
		a.level = v.TaintGranted // Class is of what it sends, not of what it returns
	}
	a.verdict = Verdict{Decision: v.Decision, Charges: v.Charges, lookups: v.lookups, response: v.response, resets: v.resets}
	return a
}

// apply notes that an action went ahead, or did not.
func (w *world) apply(a action, wentAhead bool, now time.Time) {
	session := w.session(a.session)
	session.facts = a.verdict.Facts(session.facts, a.id, wentAhead, now)
	w.keep(session)
	switch {
	case !wentAhead && a.hook != audit.PostToolResponse:
	case a.hook == audit.SessionReset:
		*session = worldSession{name: a.session}
	case a.hook == audit.AgentInvocation:
		callee := w.session(a.callee)
		callee.taint = max(callee.taint, session.taint)
	default:
		session.taint = max(session.taint, a.level)
	}
	for _, charge := range a.verdict.Charges {
		if total, _ := w.totals.get(charge.Account); wentAhead {
			total = total.Add(charge.Amount, charge.Within(), now)
			w.totals.put(charge.Account, total, entryBytes+len(charge.Per)+32*len(total.Entries))
		}
	}
}

// supposedStanding is the widest standing approval that an approver could have given.
type supposedStanding struct {
	likeness []string // digests
	until    time.Time
	left     int
	level    audit.Level
}

// couldStand reports whether a held call would be covered, had approvers given every standing approval in full.
func (s *worldSession) couldStand(v Verdict, now time.Time) bool {
	if v.Likeness == nil {
		return false
	}
	likeness := digests(v.Likeness)
	s.standing = slices.DeleteFunc(s.standing, func(g *supposedStanding) bool { return g.left == 0 || !now.Before(g.until) || s.taint > g.level })
	for _, given := range s.standing {
		if v.Coverable() && !slices.ContainsFunc(likeness, func(like string) bool { return !slices.Contains(given.likeness, like) }) {
			given.left--
			return true
		}
	}
	terms := NarrowestStanding(v.Requirements)
	given := &supposedStanding{likeness, now.Add(time.Duration(terms.UpTo)), terms.Uses, v.TaintGranted}
	s.standing = append(s.standing[max(0, len(s.standing)+1-maxStanding):], given)
	return false
}

func digests(texts []string) (all []string) {
	for _, text := range texts {
		all = append(all, canon.Digest([]byte(text)))
	}
	return all
}
