package policy

import (
	"testing"

	"github.com/countersign-desk/countersign/internal/audit"
)

func TestGenericStarter(t *testing.T) {
	p := compiled(t, string(must(Starter("generic"))))
	for _, c := range []struct{ tool, arguments, rule string }{
		{"list_orders", `{}`, "reads"},
		{"delete_order", `{}`, "deletions"},
		{"refund", `{"amount":"2000"}`, "large-amounts"},
		{"send_email", `{"to":"a@example.com"}`, RuleDefault},
		{"send_email", `{"to":"a@example.com","bcc":"b@out.example"}`, RuleNoWriteDown},
	} {
		if v := p.Evaluate(toolCall(t, c.tool, c.arguments), Session{Taint: audit.Internal}); v.Rule != c.rule {
			t.Errorf("%s %s: %s decided: %s", c.tool, c.arguments, v.Rule, v.Reason)
		}
	}
}
