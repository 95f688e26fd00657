package policy

import (
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/goccy/go-yaml/ast"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/fact"
	"github.com/countersign-desk/countersign/internal/mask"
)

const (
	maxFactNames = 32
	maxNamedKeys = 16 // of one call's arguments
)

// factSource is one entry of the file's facts section.
type factSource struct {
	name      string
	id        string // under which sessions keep it, so that what was kept under another definition is not taken for it
	from      []glob
	server    string
	each, key *expression
	maxAge    Duration
}

var factName = regexp.MustCompile(`^[A-Za-z_]\w{0,63}$`)

func (r *reader) facts(node ast.Node) (all []*factSource) {
	r.pairs(node, func(name string, key, value ast.Node) {
		source := &factSource{name: name}
		seen := r.object(value, fields{
			"from":    func(n ast.Node) { source.from = r.globs(n) },
			"server":  func(n ast.Node) { source.server = scalar(r, n, parseName) },
			"each":    func(n ast.Node) { source.each = r.expression(n, factEnv(), false) },
			"key":     func(n ast.Node) { source.key = r.expression(n, factEnv(), false) },
			"max_age": func(n ast.Node) { source.maxAge = scalar(r, n, parseDuration) },
		}, "from", "key")
		definition := fmt.Sprintf("%q %q %q", source.server, source.each, source.key)
		source.id = fmt.Sprintf("%s.%x", name, crc32.ChecksumIEEE([]byte(definition)))
		switch all = append(all, source); {
		case !factName.MatchString(name):
			r.fail(key, "a fact's name is letters, digits and underscores, so that a check can write facts.NAME")
		case len(all) == maxFactNames+1:
			r.fail(key, "the limit is %d kinds of fact", maxFactNames)
		case seen["from"] != nil && len(source.from) == 0:
			r.fail(seen["from"], "from is empty, so the fact would never be known")
		case source.each.reads("item"), source.key.reads("item") && seen["each"] == nil:
			r.fail(key, "item is an element of each, and only key can read it")
		case strings.Contains(source.server, "*"):
			r.findUnfit(seen["server"], "server is one server's exact name, and * stands only for itself")
		case strings.Contains(source.each.String()+source.key.String(), "response.structuredContent"):
			r.findUnfit(key, "response is already an MCP result's structured content; leave out .structuredContent")
		}
	})
	return all
}

func (r *reader) globs(node ast.Node) (all []glob) {
	for _, pattern := range list(r, node, parseName) {
		all = append(all, newGlob(pattern))
	}
	return all
}

func (p *Policy) factSource(name string) *factSource {
	for _, source := range p.facts {
		if source.name == name {
			return source
		}
	}
	return nil
}

func (f *factSource) comesFrom(tool string) bool {
	return slices.ContainsFunc(f.from, func(g glob) bool { return g.matches(tool) })
}

// KeepsFacts reports whether the file declares any.
func (p *Policy) KeepsFacts() bool { return len(p.facts) > 0 }

// KeepsFactsOf reports whether what the tool returns can become a fact.
func (p *Policy) KeepsFactsOf(tool string) bool {
	return slices.ContainsFunc(p.facts, func(f *factSource) bool { return f.comesFrom(tool) })
}

// Facts returns a session's facts after the call, whose action has the given id.
// wentAhead says that the call was allowed, confirmed or claimed.
func (v Verdict) Facts(before fact.Set, actionID string, wentAhead bool, now time.Time) fact.Set {
	switch {
	case v.response != nil && wentAhead:
		return before.Answered(*v.response, now)
	case v.response != nil && v.Decision == audit.Block:
		return before.Answered(fact.Response{ActionID: v.response.ActionID, Origin: v.response.Origin}, now)
	case wentAhead && v.resets:
		return fact.Set{} // they would outlive the taint that came with them
	case wentAhead:
		return before.Called(actionID, v.lookups)
	}
	return before
}

// ChangesFacts reports whether Facts has anything to do.
func (v Verdict) ChangesFacts() bool { return v.response != nil || v.lookups != nil || v.resets }

// noteFacts works out what the call means for the session's facts.
func (p *Policy) noteFacts(v *Verdict, c Call, s Session) {
	v.resets = c.Hook == audit.SessionReset
	switch {
	case !p.KeepsFactsOf(c.Tool):
	case c.Hook.CallsTool():
		v.lookups = p.lookupsOf(p.storable(c, *v), s)
	case c.ActionID != "":
		origin := fact.Origin{Tool: c.Tool, Restricted: v.Class.Level == audit.Restricted, Redacted: v.Redacted != nil, Personal: c.Personal}
		v.response = &fact.Response{ActionID: c.ActionID, Origin: origin, Args: canon.Digest(s.Arguments)}
		if !c.Failed {
			v.response.Items = p.itemsOf(p.storable(c, *v), s)
		}
	}
}

// storable returns the call as it may be kept and shown: redacted and masked.
func (p *Policy) storable(c Call, v Verdict) Call {
	if c.replayed {
		if c.Hook == audit.PostToolResponse {
			c.fields = map[string]any{"response": c.keptResponse}
		}
		return c
	}
	input := v.Input(c)
	if !c.Masked {
		input, _ = p.Mask(input)
	}
	if !slices.Equal(input, c.Input) {
		value, _ := decode(input)
		c.Input = input
		c.fields, _ = value.(map[string]any)
	}
	return c
}

func (p *Policy) lookupsOf(c Call, s Session) (lookups []fact.Call) {
	sc := p.newScope(c, s)
	for _, source := range p.facts {
		if !source.comesFrom(c.Tool) || source.server != c.Server {
			continue
		}
		lookup := fact.Call{Name: source.id, Tool: c.Tool, All: true, Keys: namedKeys(nil, canon.Member(c.Input, "arguments"))}
		if source.key.reads("args") || source.each.reads("args") {
			lookup.Args = canon.Digest(canon.Member(c.Input, "arguments"))
		}
		if !source.key.reads("response") && !source.key.reads("item") {
			if key, err := source.keyIn(sc); err == nil {
				lookup.All, lookup.Keys = false, []string{key}
			}
		}
		lookups = append(lookups, lookup)
	}
	return lookups
}

// namedKeys adds the short texts and numbers in a JSON value, outermost first. Any may be the key of a fact.
func namedKeys(keys []string, value []byte) []string {
	var nested [][]byte
	take := func(inner []byte) {
		switch first := inner[0]; {
		case first == '{' || first == '[':
			nested = append(nested, inner)
		case len(keys) == maxNamedKeys || len(inner) > 128 || first > '9':
		case first == '"':
			keys = append(keys, canon.Text(inner))
		default:
			keys = append(keys, string(inner))
		}
	}
	for _, member := range canon.Members(value) {
		take(member)
	}
	for element := range canon.Elements(value) {
		take(element)
	}
	for _, inner := range nested[:min(len(nested), maxNamedKeys)] {
		if len(keys) < maxNamedKeys {
			keys = namedKeys(keys, inner)
		}
	}
	return keys
}

func (f *factSource) keyIn(sc *scope) (string, error) {
	key, err := f.key.text(sc)
	if err == nil && (key == "" || len(key) > audit.MaxIDBytes || mask.In(key)) {
		err = errors.New("it cannot serve as a key")
	}
	return key, err
}

// itemsOf returns the items of each fact for which the response is a good one.
func (p *Policy) itemsOf(c Call, s Session) map[string][]fact.Item {
	sc, all := p.newScope(c, s), map[string][]fact.Item{}
	for _, source := range p.facts {
		if !source.comesFrom(c.Tool) {
			continue
		}
		if items, err := source.itemsIn(sc); err == nil {
			all[source.id] = items
		}
	}
	return all
}

func (f *factSource) itemsIn(sc *scope) (items []fact.Item, err error) {
	values, err := f.valuesIn(sc)
	for _, value := range values {
		sc.set("item", value)
		key, err := f.keyIn(sc)
		if err != nil {
			return nil, err
		}
		encoded, err := encode(value)
		if err != nil {
			return nil, err
		}
		items = append(items, fact.Item{Key: key, Value: encoded})
	}
	return items, err
}

func (f *factSource) valuesIn(sc *scope) (values []ref.Val, err error) {
	if f.each == nil {
		return []ref.Val{sc.value("response")}, nil
	}
	value, err := f.each.eval(sc)
	if err != nil {
		return nil, err
	}
	elements, isList := value.(traits.Lister)
	if !isList {
		return nil, fmt.Errorf("each gave a %s, not a list", value.Type().TypeName())
	}
	for each := elements.Iterator(); each.HasNext() == types.True; {
		if values = append(values, each.Next()); len(values) > MaxNamed {
			return nil, errors.New("each gave too long a list")
		}
	}
	return values, nil
}
