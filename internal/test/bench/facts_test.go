//go:build bench

package bench

import (
	"fmt"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

// situationPolicy is benchPolicy with a tool that passes only on what the session has looked up, and within a total.
func situationPolicy() string {
	return benchPolicy() + `  - id: credits
    when: tool == "credit"
    effect: require_approval
    title: '"Credit " + string(args.amount) + " on order " + args.order_id'
    checks:
      - {label: The order has not shipped, holds: 'facts.order[args.order_id].status != "shipped"'}
      - {label: No more than was paid, holds: 'args.amount <= facts.order[args.order_id].total', otherwise: block}
    allow_when_checks_pass: true
facts:
  order: {from: get_order, key: response.order_id, max_age: 10m}
limits:
  - {id: daily-credits, when: 'tool == "credit"', sum: args.amount, per: args.customer_id, within: 24h, max: 5000}
`
}

// benchmarkFacts looks an order up, reports it and credits it, so every round keeps a fact, runs two checks and adds to a total.
// The other server gets the same calls, under a name that the 50 rules allow.
func benchmarkFacts(b *testing.B) {
	rounds := func(r *rig, credit string) side {
		return r.side(r.clients(32, func(c *connection, g *generator) (int, error) {
			session, order := g.session(), g.Uint32()
			input := func(tool, more string) []byte {
				return fmt.Appendf(nil, `"input": %s`, testkit.ToolInput(tool, fmt.Sprintf(`{"order_id": "o%d"%s}`, order, more)))
			}
			lookUp := pair{"get_order", input("get_order", ""), fmt.Appendf(nil, `{"order_id": "o%d", "status": "open", "total": 120}`, order)}
			answer, err := c.allowed(lookUp.asked(g, session))
			if err == nil {
				_, err = c.allowed(lookUp.reported(g, session, answer))
			}
			if err == nil {
				call := input(credit, fmt.Sprintf(`, "customer_id": "cust_%d", "amount": %d`, g.IntN(200_000), 1+g.IntN(100)))
				_, err = c.allowed(pair{call: call}.asked(g, session))
			}
			return 3, err
		}))
	}
	r := newRig(b)
	r.Publish(situationPolicy())
	compare("Gate calls under facts, checks and limits, 32 clients", rounds(r, "credit"), rounds(newRig(b), "get_credit").called("under the 50 rules").atLeast(0.6))
}
