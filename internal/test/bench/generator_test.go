//go:build bench

package bench

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

const blockingRules = 48

// conditions are those of the blocking rules, in our language and in OPA's, where each alternative is a rule of its own.
var conditions = []struct {
	cel  string
	rego []string
}{
	{`tool == "transfer_%[1]d" && args.amount > %[1]d`, []string{`input.input.tool_name == "transfer_%[1]d"; input.input.arguments.amount > %[1]d`}},
	{`tool.startsWith("admin_%d_")`, []string{`startswith(input.input.tool_name, "admin_%d_")`}},
	{`has(args.region) && args.region == "embargoed-%d"`, []string{`input.input.arguments.region == "embargoed-%d"`}},
	{`tool in ["drop_%[1]d", "wipe_%[1]d"] || agent == "retired-%[1]d"`, []string{`input.input.tool_name in {"drop_%[1]d", "wipe_%[1]d"}`, `input.agent == "retired-%d"`}},
}

// benchPolicy has 50 rules, of which an allowed call matches the last.
func benchPolicy() string {
	var p strings.Builder
	p.WriteString(`default: require_approval
sources: {"get_*": CONFIDENTIAL, "search_*": PUBLIC}
channels: {email: CONFIDENTIAL, chat: PUBLIC}
records: {customer: args.customer_id}
rules:
  - {id: refunds, when: 'tool == "refund"', effect: require_approval, expires_in: 1d}
`)
	for i := range blockingRules {
		fmt.Fprintf(&p, "  - {id: rule-%d, when: '%s', effect: block}\n", i, fmt.Sprintf(conditions[i%len(conditions)].cel, i))
	}
	p.WriteString(`  - {id: reads, when: 'tool.startsWith("get_") || tool.startsWith("search_")', effect: allow}` + "\n")
	return p.String()
}

// generator makes varied data from a seed. Its values are named so that a benchmark can ask for
// them: sess_SEED_N, user_N (of 20,000), agent_N and tool_N (0 is common, 11 rare), rule_N, cust_N,
// corr_SEED_N. Records run from generatorEpoch, four to the second for each generator.
type generator struct {
	*rand.Rand
	seed, made uint64
	buffer     []byte
}

var generatorEpoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func newGenerator(seed uint64) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 1)), seed: seed}
}

// session moves on about every 20 things, with a few open at a time.
func (g *generator) session() string {
	g.made++
	return fmt.Sprint("sess_", g.seed, "_", g.made/20+g.Uint64N(4))
}

func (g *generator) decision() string {
	return pick(g, "ALLOW", "ALLOW", "ALLOW", "ALLOW", "ALLOW", "ALLOW", "ALLOW", "REDACT", "BLOCK", "BLOCK")
}

// skewed returns 0 most often, and each further number about a third as often.
func (g *generator) skewed() int { return int(g.ExpFloat64()) }

func pick(g *generator, options ...string) string { return options[g.IntN(len(options))] }

// records returns n lines, good until the next call. Half have an id, and so are looked up for duplicates.
func (g *generator) records(n int) []byte {
	b := g.buffer[:0]
	for range n {
		b = append(b, '{')
		session := g.session()
		if g.IntN(2) == 0 {
			b = fmt.Appendf(b, `"id": "rec_%d_%d", `, g.seed, g.made)
		}
		b = generatorEpoch.Add(time.Duration(g.made)*250*time.Millisecond).AppendFormat(append(b, `"timestamp": "`...), time.RFC3339Nano)
		b = fmt.Appendf(b, `", "session_id": "%s", "agent_id": "agent_%d", "user_id": "user_%d", "decision": "%s", "reason": "%s", `,
			session, g.skewed(), (g.seed*7919+g.made/80)%20_000, g.decision(),
			pick(g, "Classification check passed", "Größe über dem Grenzwert", `Session taint exceeds the channel's \"level\"`))
		if g.IntN(4) == 0 {
			b = fmt.Appendf(b, `"hook_type": "PRE_OUTPUT", "input": {"target_channel": "%s", "recipient": "external_%d"}, `,
				pick(g, "email", "chat", "sms"), g.IntN(100_000))
		} else {
			b = fmt.Appendf(b, `"hook_type": "%s", "input": {"tool_name": "tool_%d", "arguments": {"order": %d, "amount": %d.5}}, `,
				pick(g, "PRE_TOOL_CALL", "POST_TOOL_RESPONSE", "MCP_TOOL_CALL"), g.skewed(), g.Uint32(), g.IntN(900))
		}
		if g.IntN(3) == 0 {
			b = fmt.Appendf(b, `"correlation": {"correlation_id": "corr_%d_%d"}, "metadata": {"record_ids": ["cust_%d"]}, `,
				g.seed, g.made/10, g.IntN(200_000))
		}
		b = fmt.Appendf(b, `"rules_evaluated": ["rule_%d", "no_write_down"], "taint_before": "%s", "taint_after": "%s"}`+"\n",
			g.skewed(), pick(g, "PUBLIC", "INTERNAL"), pick(g, "INTERNAL", "INTERNAL", "CONFIDENTIAL"))
	}
	g.buffer = b
	return b
}

func (g *generator) allowedCall() []byte {
	g.buffer = fmt.Appendf(g.buffer[:0], `{"session_id": "%s", "requested_by": "user_%d@example.com", "input": {"tool_name": "%s", `+
		`"arguments": {"customer_id": "cust_%d", "region": "%s", "limit": %d}}}`,
		g.session(), g.seed, pick(g, "get_customer", "get_order", "search_orders"), g.IntN(200_000), pick(g, "eu", "us"), g.IntN(50))
	return g.buffer
}

// refund returns a call that needs approval, and the body that claims it.
func (g *generator) refund() (call, claim []byte) {
	input := fmt.Sprintf(`{"tool_name": "refund", "arguments": {"customer_id": "cust_%d", "order": %d, "amount": %d}}`,
		g.IntN(200_000), g.Uint64(), g.IntN(900))
	return fmt.Appendf(nil, `{"session_id": "%s", "summary": "The parcel never arrived.", "input": %s}`, g.session(), input),
		[]byte(`{"input": ` + input + `}`)
}
