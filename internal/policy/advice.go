package policy

import "slices"

// Unused returns the rules and limits whose condition names tools, and the facts, that none of these tools could meet.
// A misspelt name is the usual cause.
func (p *Policy) Unused(tools []string) (rules, facts []string) {
	for _, ru := range p.rulesAndLimits() {
		if ru.when != nil && ru.when.tools.passes != nil && !slices.ContainsFunc(tools, ru.when.tools.passes) {
			rules = append(rules, ru.id)
		}
	}
	for _, source := range p.facts {
		if !slices.ContainsFunc(tools, source.comesFrom) {
			facts = append(facts, source.name)
		}
	}
	return rules, facts
}
