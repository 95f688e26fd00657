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
	for _, r := range c.open {
		c.close(r)
	}
	if n := c.counts[whole].n; n > 0 {
		report.Pass("rules", "Requests that kept every rule: %d. Names, groups and sign-in times are the issuer's word.", n)
	} else if len(c.closed) == 0 {
		report.Omit("rules", "The bundle holds no request.")
	}
	if some := c.counts[partly]; some.n > 0 {
		report.Omit("rules", "Of these requests some entries are left out or purged, so only those that are here were checked: "+some.String()+".")
	}
	if some := c.counts[tooOld]; some.n > 0 {
		report.Omit("rules", "The first release did not record makers and grants, so the bundle cannot show who had the right to decide these requests: "+some.String()+".")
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

// count is a number of requests, and the first few of their ids.
type count struct {
	n   int
	ids []string
}

func (c *count) add(id string) {
	const most = 5
	at, _ := slices.BinarySearch(c.ids, id)
	c.n, c.ids = c.n+1, slices.Insert(c.ids, at, id)
	c.ids = c.ids[:min(most, len(c.ids))]
}

func (c *count) remove(id string) {
	c.n, c.ids = c.n-1, slices.DeleteFunc(c.ids, func(other string) bool { return other == id })
}

func (c count) String() string {
	text := fmt.Sprintf("%.400s", strings.Join(c.ids, ", "))
	if c.n > len(c.ids) {
		text += fmt.Sprintf(" and %d more", c.n-len(c.ids))
	}
	return text
}
