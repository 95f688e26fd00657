package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/countersign-desk/countersign/internal/policy"
	"github.com/countersign-desk/countersign/internal/tally"
	"github.com/countersign-desk/countersign/views"
)

// advise holds the text in the editor against what agents and reviewers have been doing.
func (p *Pages) advise(ctx context.Context, source string) (advice views.PolicyAdvice, err error) {
	var errs [3]error
	advice.Tools, errs[0] = p.Store.Policies.ToolsSeenLately(ctx)
	advice.Oversight, errs[1] = p.Store.Dashboard.Oversight(ctx, tally.DefaultWindow, time.UTC)
	advice.Observation, errs[2] = p.Store.Policies.Observation(ctx)
	if draft, err := policy.Compile([]byte(source)); err == nil {
		advice.Rules, advice.Tests = draft.RuleIDs(), draft.TestCount()
		var names []string
		for _, tool := range advice.Tools {
			names = append(names, tool.Name)
		}
		if len(names) > 0 {
			advice.UnusedRules, advice.UnusedFacts = draft.Unused(names)
		}
	}
	return advice, errors.Join(errs[:]...)
}
