package e2e

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// What lineagePolicy says, written out again for the model.
var (
	taintAgents   = []string{"support", "helper", "second"}
	taintSources  = map[string]audit.Level{"web": audit.Public, "unlisted": audit.Internal, "crm": audit.Confidential, "payroll": audit.Restricted}
	taintChannels = map[string]audit.Level{"blog": audit.Public, "intranet": audit.Internal, "email": audit.Confidential, "console": audit.Restricted}
)

type taintMove struct {
	agent, kind, source, channel, callee string
	replica                              int
	task                                 *taintMove // of an "answer": the invocation that it answers
	answer                               client.Answer
}

func (m *taintMove) play(h hooked) {
	switch m.kind {
	case "call":
		m.answer = h.Ask(h.session, m.source, `{}`)
	case "response":
		m.answer = h.hook("POST_TOOL_RESPONSE", `{"tool_name":%q,"response":"x","response_classification":"PUBLIC"}`, m.source)
	case "context":
		m.answer = h.hook("PRE_CONTEXT_INJECTION", `{"source":%q,"content":"x"}`, m.source)
	case "output":
		m.answer = h.send(m.channel)
	case "tool output":
		m.source, m.channel, m.answer = "unlisted", "blog", h.Ask(h.session, "post", `{}`)
	case "secret":
		m.answer = h.hook("SECRET_ACCESS", `{"secret_name":"x"}`)
	case "invoke":
		m.answer = h.invoke(m.callee)
	case "answer":
		m.answer = h.respond("helper", m.task.answer)
	case "reset":
		m.answer = h.hook("SESSION_RESET", `{}`)
	}
}

// taintModel is what each agent's session has read, and the last taint that the gate gave it.
type taintModel struct{ read, taint map[string]audit.Level }

func (model taintModel) check(t *rapid.T, m *taintMove) {
	before, _ := audit.ParseLevel(m.answer.TaintBefore)
	after, _ := audit.ParseLevel(m.answer.TaintAfter)
	allowed, read := m.answer.Decision == "ALLOW", model.read
	if before < model.taint[m.agent] || after < before && m.kind != "reset" {
		t.Fatalf("taint fell without a reset: it was %s, then %+v", model.taint[m.agent], m)
	}
	if m.kind == "output" || m.kind == "tool output" {
		if limit := taintChannels[m.channel]; allowed && read[m.agent] > limit || allowed != (before <= limit) {
			t.Fatalf("having read %s: %+v", read[m.agent], m)
		}
	}
	switch {
	case !allowed, m.kind == "output":
	case m.kind == "reset":
		read[m.agent] = audit.Public
	case m.kind == "invoke":
		read[m.callee] = max(read[m.callee], read[m.agent])
	case m.kind == "answer":
		read[m.agent] = max(read[m.agent], read[m.task.callee])
	default:
		read[m.agent] = max(read[m.agent], taintSources[m.source])
	}
	if model.taint[m.agent] = after; after < read[m.agent] {
		t.Fatalf("the taint is below the %s that was read: %+v", read[m.agent], m)
	}
}

// Moves are played in parallel bursts on two replicas, and then checked in the ledger's order.
func TestTaintNeverFallsAndNothingIsWrittenDown(t *testing.T) {
	t.Parallel()
	s := testkit.Start(t, testkit.NoJobs)
	s.Publish(lineagePolicy)
	replica, callers := s.Replica(testkit.NoJobs), map[string][]*testkit.Caller{}
	for _, name := range taintAgents {
		agent := s.Agent(name)
		callers[name] = []*testkit.Caller{agent, agent.On(replica)}
	}
	kinds := []string{"call", "response", "context", "output", "output", "tool output", "secret", "invoke", "invoke", "answer", "answer", "reset"}
	runs := 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		session := fmt.Sprint("run-", runs)
		model, tasks := taintModel{map[string]audit.Level{}, map[string]audit.Level{}}, []*taintMove(nil)
		for range 5 {
			burst := make([]*taintMove, rapid.IntRange(1, 5).Draw(t, "parallel"))
			for i := range burst {
				m := &taintMove{
					agent: rapid.SampledFrom(taintAgents).Draw(t, "agent"), kind: rapid.SampledFrom(kinds).Draw(t, "kind"),
					source:  rapid.SampledFrom([]string{"web", "unlisted", "crm", "payroll"}).Draw(t, "source"),
					channel: rapid.SampledFrom([]string{"blog", "intranet", "email", "console"}).Draw(t, "channel"),
					callee:  rapid.SampledFrom(taintAgents).Draw(t, "callee"), replica: rapid.IntRange(0, 1).Draw(t, "replica"),
				}
				if pick := rapid.IntRange(0, 100).Draw(t, "task"); m.kind == "answer" && len(tasks) > 0 {
					m.task = tasks[pick%len(tasks)]
					m.agent = m.task.agent
				} else if m.kind == "answer" {
					m.kind = "invoke"
				}
				burst[i] = m
			}
			var playing sync.WaitGroup
			for _, m := range burst {
				playing.Go(func() { m.play(hooked{callers[m.agent][m.replica], session}) })
			}
			playing.Wait()
			slices.SortFunc(burst, func(a, b *taintMove) int { return cmp.Compare(a.answer.Index, b.answer.Index) })
			for _, m := range burst {
				model.check(t, m)
				if m.kind == "invoke" && m.answer.Decision == "ALLOW" {
					tasks = append(tasks, m)
				}
			}
		}
	})
}
