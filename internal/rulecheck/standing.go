package rulecheck

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/policy"
)

// takeUse holds a call to the standing approval that allowed it. Whether its values are alike takes the policy, and is not checked.
func (c *Checker) takeUse(p place, u use) error {
	r := c.request(u.requestID())
	if r.last < 0 && r.sight == whole {
		if ballots := u.Metadata.Ballots; len(ballots) == 0 || ballots[0] >= p.index || !c.lacks(ballots[0]) {
			return errors.New("a call relies on its standing approval, and there is no such request")
		}
		r.sight = partly
	}
	r.uses++
	e := r.evidence
	switch err := c.checkApproved(r); {
	case err != nil:
		return err
	case r.standingEnded:
		return errors.New("its standing approval is used after it was ended")
	case r.sight != whole:
		return nil
	case r.lapsed:
		return errors.New("a use of its standing approval is beyond what its rules allow")
	case u.AgentID != e.AgentID || u.SessionID != e.SessionID || !bytes.Equal(u.Input.Tool, e.Action.Input.Tool):
		return errors.New("its standing approval is used for another agent, session or tool")
	case r.byGlass || e.Appeal != nil || len(e.Edits) > 0:
		return errors.New("no standing approval comes from an edit, an appeal or break-glass")
	}
	covers := func(length policy.Duration, uses int) bool {
		return r.uses <= uses && !p.at.After(r.decidedAt.Add(time.Duration(length)))
	}
	for _, rule := range e.Rules {
		if rule.Standing == nil || !covers(rule.Standing.UpTo, rule.Standing.Uses) {
			return fmt.Errorf("use %d of its standing approval is beyond what rule %.80s allows", r.uses, rule.Rule)
		}
	}
	willing := slices.DeleteFunc(slices.Clone(r.approvals), func(s approval.Step) bool {
		return s.Standing == nil || !covers(s.Standing.For, s.Standing.Uses)
	})
	if r.metBy(willing) != nil {
		return fmt.Errorf("use %d of its standing approval is beyond what its approvers allowed", r.uses)
	}
	return nil
}
