package policy

import (
	"errors"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/mask"
)

var errNotRecorded = errors.New("the audit record does not hold this value")

// notRecorded stands for a masked or digested value. A condition that needs it fails with errNotRecorded.
func notRecorded() ref.Val { return types.WrapErr(errNotRecorded) }

// replay rebuilds a call from the input in its audit record, as far as that can be done.
func replay(r Recorded) (c Call, s Session, redacted bool, err error) {
	if c, err = ParseCall(r.Hook, r.Input, r.Agent, r.RequestedBy); err != nil {
		return c, s, false, err
	}
	declared, _ := c.fields[foundDeclared].(string)
	c.declared, _ = audit.ParseLevel(declared) // PUBLIC when there was none
	c.replayed, redacted = true, c.fields[foundRedacted] == true
	c.CanConfirm, c.Personal, c.keptResponse = r.CanConfirm, r.Personal, r.Response
	s.Now, s.Arguments, s.Server = r.At, r.Arguments, r.Server
	if !c.Reads() {
		s.Cited = c.declared
	}
	// The chain is not recorded, but the outcome of its check is, and no policy changes that.
	if r.DecidedBy == RuleDepth {
		s.Chain = []string{c.Callee}
	}
	for _, name := range c.digested() {
		if c.fields[name] != nil {
			c.fields[name] = notRecorded()
		}
	}
	if mask.In(string(r.Input)) {
		hide(c.fields, errNotRecorded, mask.In)
	}
	return c, s, redacted, nil
}
