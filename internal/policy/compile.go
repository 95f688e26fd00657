package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/mask"
	"github.com/countersign-desk/countersign/internal/plain"
)

// MaxSourceBytes is the limit on the size of a policy file.
const MaxSourceBytes = 256 << 10

// Compile reads a policy file. Its error is a Problems. An empty file is the
// default policy, under which every tool call needs approval.
func Compile(source []byte) (*Policy, error) {
	text, err := Text(source)
	if err != nil {
		return nil, err
	}
	r, p := &reader{ids: map[string]bool{}}, &Policy{fallback: requireApproval, agents: map[string]callee{}}
	r.object(r.parse([]byte(text)), fields{
		"default":    func(n ast.Node) { p.fallback = scalar(r, n, parseFallback) },
		"sources":    func(n ast.Node) { p.sources = readTable(r, n, r.level) },
		"channels":   func(n ast.Node) { p.channels = readTable(r, n, r.level) },
		"recipients": func(n ast.Node) { p.recipients = readTable(r, n, r.level) },
		"outputs":    func(n ast.Node) { p.outputs = readTable(r, n, r.output) },
		"records":    func(n ast.Node) { p.extractors = r.extractors(n) },
		"agents":     func(n ast.Node) { r.pairs(n, func(id string, _, n ast.Node) { p.agents[id] = r.callee(n) }) },
		"masking":    func(n ast.Node) { p.Masker = r.masking(n) },
		"facts":      func(n ast.Node) { p.facts = r.facts(n) },
		"limits":     func(n ast.Node) { p.limits = r.limits(n) },
		"observe":    func(n ast.Node) { p.observation = r.observe(n) },
		"tests":      func(n ast.Node) { p.tests = r.tests(n) },
		"rules":      func(n ast.Node) { p.rules = r.rules(n) },
	})
	r.link(p)
	if len(r.problems) > 0 {
		// YAML's own complaint about one of these seldom points to it.
		if at := strings.IndexRune(text, '\u00a0'); at >= 0 {
			line, column := position(text, at)
			r.failAt(line, column, "this is a no-break space, which YAML does not read as a space; that may be the cause")
		}
		slices.SortStableFunc(r.problems, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
		return nil, r.problems
	}
	p.unfit = r.unfit
	return p, nil
}

// link checks what one section says about another, since they may come in any order.
func (r *reader) link(p *Policy) {
	for _, use := range r.factUses {
		if p.factSource(use.name) == nil {
			r.failIn(use.place, "there is no fact %.64q; declare it under facts", use.name)
		}
	}
	for _, ru := range p.rules {
		if err := p.checkWaiver(ru); err != nil {
			r.failIn(ru.place, "%v", err)
		}
		if ru.requirement.Standing != nil && len(r.problems) == 0 {
			ru.requirement.Standing.Version = p.versionOf(ru)
		}
	}
}

// Text returns a policy file as UTF-8 with plain line ends, the form in which it is kept and compared.
func Text(source []byte) (string, error) {
	if len(source) > MaxSourceBytes {
		return "", Problems{{Line: 1, Column: 1, Message: fmt.Sprintf("the file is larger than the limit of %d KiB", MaxSourceBytes>>10)}}
	}
	decoded, err := plain.Bytes(source)
	if err != nil {
		return "", Problems{{Line: 1, Column: 1, Message: err.Error()}}
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(decoded))
	if at := strings.IndexAny(text, "\x00\uFFFD"); at >= 0 {
		line, column := position(text, at)
		return "", Problems{{Line: line, Column: column, Message: "this is not UTF-8 text; save the file as UTF-8"}}
	}
	return text, nil
}

// position turns a byte offset into a line and a column, both from 1.
func position(text string, offset int) (line, column int) {
	before := text[:offset]
	return strings.Count(before, "\n") + 1, len([]rune(before[strings.LastIndexByte(before, '\n')+1:])) + 1
}

func readTable[V any](r *reader, node ast.Node, read func(ast.Node) V) (t table[V]) {
	r.pairs(node, func(pattern string, key, value ast.Node) {
		if !t.add(pattern, read(value)) {
			r.fail(key, "%q is listed twice; letter case does not count", pattern)
		}
	})
	return t
}

func (r *reader) level(node ast.Node) audit.Level { return scalar(r, node, audit.ParseLevel) }

func (r *reader) output(node ast.Node) (o output) {
	r.object(node, fields{
		"channel":   func(n ast.Node) { o.channel = scalar(r, n, parseName) },
		"recipient": func(n ast.Node) { o.recipient = r.expression(n, conditionEnv(), false) },
	}, "channel")
	return o
}

func (r *reader) callee(node ast.Node) (c callee) {
	r.object(node, fields{
		"ceiling": func(n ast.Node) { c.ceiling = r.level(n) },
		"callers": func(n ast.Node) { c.callers = r.globs(n) },
	}, "ceiling")
	return c
}

func (r *reader) extractors(node ast.Node) (all []extractor) {
	r.pairs(node, func(_ string, key, value ast.Node) {
		recordType := scalar(r, key, parseName)
		for _, item := range r.items(value) {
			all = append(all, extractor{recordType, r.expression(item, recordEnv(), false)})
		}
	})
	return all
}

func (r *reader) masking(node ast.Node) mask.Masker {
	var add, exempt []string
	r.object(node, fields{
		"add":    func(n ast.Node) { add = list(r, n, parseName) },
		"exempt": func(n ast.Node) { exempt = list(r, n, parseName) },
	})
	return mask.New(add, exempt)
}

func parseEffect(text string) (effect, error) {
	if i := slices.Index(effectNames, strings.ToLower(text)); i >= 0 {
		return effect(i), nil
	}
	return block, fmt.Errorf("%.64q is not an effect; use one of %s", text, strings.Join(effectNames, ", "))
}

func parseFallback(text string) (effect, error) {
	e, err := parseEffect(text)
	if err != nil || e == redact {
		return block, fmt.Errorf("%.64q cannot be the default effect; use allow, warn, confirm, require_approval or block", text)
	}
	return e, nil
}
