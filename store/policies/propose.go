package policies

import (
	"cmp"
	"context"
	"fmt"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/fault"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/search"
	"github.com/countersign-desk/countersign/store/approvals"
)

// A proposal is simulated while its caller waits, on the calls among this many of the latest entries.
const proposalEntries = 50_000

// ProposePolicy asks the admins to publish a file. It reports false, and asks nothing, if that is in force already.
func (s *Store) ProposePolicy(ctx context.Context, key identity.Key, file []byte, reason string) (_ approval.Request, asked bool, _ error) {
	source, sourceErr := checkedPolicy(file)
	current, currentErr := s.CurrentPolicy(ctx)
	set, setErr := s.writer.CachedSettings(ctx)
	if err := cmp.Or(sourceErr, approvals.CheckNote(reason), currentErr, setErr); err != nil || source == current.Source {
		return approval.Request{}, false, err
	}
	findings, err := s.examine(ctx, source)
	if err != nil {
		return approval.Request{}, false, err
	}
	r, err := approvals.ProposeWithKey(ctx, s.approvals, key, policyControl, approvals.Proposal[PolicyDraft]{
		Payload: PolicyDraft{Source: source, BasedOn: current.Version},
		Shown: approval.ShownChange{
			Title:  fmt.Sprintf("Publish policy version %d from %s", current.Version+1, key.Agent),
			Before: current.Source, After: source, Reason: set.Policy.MaskText(reason), Findings: findings,
		},
	})
	return r, true, err
}

// examine says what a policy's tests and a simulation show.
func (s *Store) examine(ctx context.Context, source string) ([]string, error) {
	if !s.examining.TryLock() {
		return nil, fault.Unavailable("overloaded", "Another proposal is being simulated. Try again shortly.")
	}
	defer s.examining.Unlock()
	draft, err := policy.Compile([]byte(source))
	if err != nil {
		return nil, err
	}
	head, err := s.writer.Head(ctx)
	if err != nil {
		return nil, err
	}
	forecast, err := s.forecast(ctx, draft, gateCalls(search.Period{}), max(head.Size-proposalEntries, 0), func(int64) error { return nil })
	tests := "Tests: it has none."
	if n := draft.TestCount(); n > 0 {
		tests = fmt.Sprintf("Tests: %d of %d pass.", n, n) // checkedPolicy refuses a file with one that fails
	}
	return append([]string{tests}, describeForecast(forecast)...), err
}

func describeForecast(f policy.Forecast) []string {
	const mostChanges = 20
	if f.Calls == 0 {
		return []string{"Simulation: there are no recent calls to try it on."}
	}
	lines := []string{fmt.Sprintf("Simulation of the latest calls: %d of %d would be decided otherwise. %d needed approval, and %d would.",
		f.Changed(), f.Calls, f.HeldBefore, f.HeldAfter)}
	for _, c := range f.Changes[:min(len(f.Changes), mostChanges)] {
		lines = append(lines, fmt.Sprintf("%d from %s to %s, by the rule %s.", c.Count, c.From, c.To, c.Rule))
	}
	if more := len(f.Changes) - mostChanges; more > 0 {
		lines = append(lines, fmt.Sprintf("%d smaller kinds of change are not listed.", more))
	}
	if f.Unknowable.Count > 0 {
		lines = append(lines, fmt.Sprintf("%d could not be judged, since their records lack a value that it reads.", f.Unknowable.Count))
	}
	return lines
}
