package rulecheck

import (
	"fmt"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/internal/event"
)

// Conclude returns the first rule that was broken, or else tells the report what was checked and what was not.
func (c *Checker) Conclude(report *event.Report) error {
	if c.failure != nil {
		return c.failure
	}
	bySight := map[sight][]string{}
	for id, r := range c.requests {
		bySight[r.sight] = append(bySight[r.sight], id)
	}
	if n := len(bySight[whole]); n > 0 {
		report.Pass("rules", "Requests that kept every rule: %d. Names, groups and sign-in times are the issuer's word.", n)
	} else if len(c.requests) == 0 {
		report.Omit("rules", "The bundle holds no request.")
	}
	if ids := bySight[partly]; ids != nil {
		report.Omit("rules", "Of these requests some entries are left out or purged, so only those that are here were checked: "+some(ids)+".")
	}
	if ids := bySight[tooOld]; ids != nil {
		report.Omit("rules", "The first release did not record makers and grants, so the bundle cannot show who had the right to decide these requests: "+some(ids)+".")
	}
	if c.purged > 0 {
		report.Omit("rules", fmt.Sprintf("Entries of requests that have been purged: %d.", c.purged))
	}
	c.concludePasskeys(report)
	return nil
}

func (c *Checker) concludePasskeys(report *event.Report) {
	if c.vouched > 0 {
		report.Pass("passkeys", "Approvals that are signed with a pinned passkey: %d of %d.", c.vouched, c.approvals)
	} else if len(c.pinned) > 0 {
		report.Omit("passkeys", "No approval in the bundle is signed with a pinned passkey.")
	}
	if n := c.signed - c.vouched; n > 0 {
		report.Omit("passkeys", fmt.Sprintf("Approvals whose passkey signature holds, but whose key is not pinned: %d. "+
			"Their enrolments are the server's word; get each person's file, and give it with --passkeys.", n))
	}
	if n := c.approvals - c.signed; n > 0 {
		report.Omit("passkeys", fmt.Sprintf("Approvals that no passkey signed, and that are the server's word: %d.", n))
	}
}

func some(ids []string) string {
	const most = 5
	slices.Sort(ids)
	text := fmt.Sprintf("%.400s", strings.Join(ids[:min(most, len(ids))], ", "))
	if len(ids) > most {
		text += fmt.Sprintf(" and %d more", len(ids)-most)
	}
	return text
}
