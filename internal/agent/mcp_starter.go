package agent

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

const starterOpening = `# A Countersign policy for an MCP server. Check it with: countersign policy check FILE
#
# The tools are sorted by what the server says of them. Those are its own claims,
# so read each list before you publish this. A tool that it adds later needs approval.

default: require_approval
`

// starterRules are in the order of the file.
var starterRules = []struct{ id, about, outcome string }{
	{"reads", "These only read.", "effect: allow"},
	{"reads-outside", "These only read, but from outside, so their arguments can carry data away.", "effect: require_approval"},
	{"writes", "These change something, or the server does not say.", "effect: require_approval"},
	{"destructive", "These can overwrite or delete.", "effect: require_approval\n    reason: This may not be possible to undo."},
}

// Starter returns a policy for the tools that the server offers now.
func (p *Proxy) Starter(ctx context.Context) ([]byte, error) {
	tools, err := p.listTools(ctx)
	if err != nil {
		return nil, err
	}
	names := map[string][]string{}
	for _, tool := range tools {
		claims := func(hint string) bool { return field(tool, "annotations", hint).Kind() == 't' }
		rule := "writes"
		switch {
		case claims("destructiveHint"):
			rule = "destructive"
		case claims("readOnlyHint") && claims("openWorldHint"):
			rule = "reads-outside"
		case claims("readOnlyHint"):
			rule = "reads"
		}
		// Quoted like this, a name is one line of plain ASCII, and the same text to CEL.
		names[rule] = append(names[rule], strconv.QuoteToASCII(textField(tool, "name")))
	}
	policy := []byte(starterOpening)
	if len(names) > 0 {
		policy = append(policy, "\nrules:"...)
	}
	for _, rule := range starterRules {
		if listed := names[rule.id]; listed != nil {
			policy = fmt.Appendf(policy, "\n  # %s\n  - id: %s\n    when: |\n      server == %+q && tool in [\n        %s\n      ]\n    %s\n",
				rule.about, rule.id, p.serverName(), strings.Join(listed, ",\n        "), rule.outcome)
		}
	}
	return policy, nil
}
