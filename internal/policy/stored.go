package policy

import (
	"bytes"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/rewrite"
)

// MaxSessionText is how much of a response or content stays with its session.
const MaxSessionText = 64_000

// Content stands for a response or content in a record.
type Content struct {
	Digest string `json:"digest"`
	Size   int    `json:"size"` // bytes of the text, or of the JSON
}

// Stored is all that may be kept of a call's input.
type Stored struct {
	Input   []byte   // for the audit record: canonical, redacted, masked, with Content in the place of a response or content
	Masked  []string // the pointers into Input that hold a mask
	Content Content  // of the data that the call reads, sends or hands over
	Text    string   // for the session: the start of the response or content, masked; none at RESTRICTED
	TextCut bool     // Text is not all of it
}

// The members that the gate adds to a recorded input. A caller's own are dropped, so none can be forged.
const (
	foundEffective = "effective_classification"
	foundChannel   = "target_channel"
	foundCaller    = "caller_agent_id"
	foundCeiling   = "callee_ceiling"
	foundDeclared  = "declared_classification" // the level that the caller, a callee or cited lineage gave the data
	foundRedacted  = "redacted"
)

var foundMembers = []string{foundEffective, foundChannel, foundCaller, foundCeiling, foundDeclared, foundRedacted}

// Store returns what may be kept of a call.
func (p *Policy) Store(c Call, v Verdict) (stored Stored) {
	input, findings := v.Input(c), v.findings(c)
	forged := slices.ContainsFunc(foundMembers, func(name string) bool { return c.fields[name] != nil })
	if len(findings) > 0 || forged {
		dataName := payloadField(c.Hook)
		if data := canon.Member(input, dataName); c.Failed && (len(data) <= len(`""`) || data.Kind() == 'n') {
			dataName = "error"
		}
		stored = p.storeData(c, v, dataName, canon.Member(input, dataName))
		members := map[string]any{}
		for spelled, value := range canon.Members(input) {
			switch name := canon.Text(slices.Concat([]byte(`"`), spelled, []byte(`"`))); {
			case slices.Contains(foundMembers, name):
			case !slices.Contains(c.digested(), name):
				members[name] = value
			case name == dataName:
				members[name] = stored.Content
			default:
				members[name] = p.contentOf(value)
			}
		}
		maps.Copy(members, findings)
		input = must(canon.Marshal(members))
	}
	stored.Input, stored.Masked = p.Mask(input)
	return stored
}

// digested names the members of the input that a record holds only as digest and size.
func (c Call) digested() []string {
	switch {
	case c.Failed:
		return []string{"response", "content", "error"}
	case c.Reads() || c.Hook == audit.PreOutput:
		return []string{"response", "content"}
	}
	return nil
}

func (p *Policy) storeData(c Call, v Verdict, name string, data jsontext.Value) Stored {
	text, decoded := c.fields[name].(string)
	if !decoded || v.Redacted != nil {
		text = rewrite.TextOf(data)
	}
	content, masked := p.digestOf(data, len(text))
	if data == nil || c.digested() == nil || v.Class.Level == audit.Restricted {
		return Stored{Content: content}
	}
	if !bytes.Equal(masked, data) {
		text = rewrite.TextOf(masked)
	}
	return Stored{Content: content, Text: cut(text, MaxSessionText), TextCut: len(text) > MaxSessionText}
}

// Input is the call's input as it may be used: redacted, if a rule asked for that.
func (v Verdict) Input(c Call) []byte {
	if v.Redacted != nil {
		return v.Redacted
	}
	return c.Input
}

// findings is what the gate adds to a recorded input.
func (v Verdict) findings(c Call) map[string]any {
	found := map[string]any{}
	switch c.Hook {
	case audit.PreContextInjection:
		found["classification"] = v.Class.Level
	case audit.PostToolResponse:
		found["response_classification"] = v.Class.Level
	case audit.AgentInvocation:
		found[foundCaller], found[foundCeiling] = c.Agent, v.ceiling
	}
	if v.Output != nil {
		found[foundEffective], found[foundChannel] = v.Output.Level(), v.Output.Channel
	}
	if v.declared > audit.Public {
		found[foundDeclared] = v.declared
	}
	if v.Redacted != nil {
		found[foundRedacted] = true
	}
	return found
}

// Content stands for the data that the call sends or hands over.
func (p *Policy) Content(c Call) Content {
	return p.contentOf(canon.Member(c.Input, payloadField(c.Hook)))
}

func (p *Policy) contentOf(value jsontext.Value) Content {
	content, _ := p.digestOf(value, len(rewrite.TextOf(value)))
	return content
}

// digestOf digests the masked value. The rest of it may be on file, and with
// a digest of the whole, anyone could try passwords until one fitted.
func (p *Policy) digestOf(value jsontext.Value, size int) (_ Content, masked []byte) {
	if value == nil {
		return Content{Digest: canon.Digest([]byte("null"))}, nil
	}
	masked, _ = p.Mask(value)
	return Content{canon.Digest(masked), size}, masked
}

// cut returns at most limit bytes of text, ending between characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}
