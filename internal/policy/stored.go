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
	Quoted  []byte   // Text as canonical JSON, where the caller sent just that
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
		members := map[string]any{}
		for spelled, value := range canon.Members(input) {
			if name := canon.Name(spelled); !slices.Contains(foundMembers, name) {
				members[name] = value
			}
		}
		dataName := payloadField(c.Hook)
		data, _ := members[dataName].(jsontext.Value)
		if c.Failed && (len(data) <= len(`""`) || data.Kind() == 'n') {
			dataName = "error"
			data, _ = members[dataName].(jsontext.Value)
		}
		stored = p.storeData(c, v, dataName, data)
		for _, name := range c.digested() {
			if value, sent := members[name].(jsontext.Value); sent && name == dataName {
				members[name] = stored.Content
			} else if sent {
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
	content, masked := p.digestOf(data, text)
	if data == nil || c.digested() == nil || v.Class.Level == audit.Restricted {
		return Stored{Content: content}
	}
	stored := Stored{Content: content, Text: cut(masked, MaxSessionText), TextCut: len(masked) > MaxSessionText}
	if data.Kind() == '"' && stored.Text == text {
		stored.Quoted = data
	}
	return stored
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
	content, _ := p.digestOf(value, rewrite.TextOf(value))
	return content
}

// digestOf masks a value, whose text is given, and digests that. The rest of it may be on file,
// and with a digest of the whole, anyone could try passwords until one fitted.
func (p *Policy) digestOf(value jsontext.Value, text string) (_ Content, masked string) {
	switch masked = text; {
	case value == nil:
		value = []byte("null")
	case value.Kind() == '"': // its text is at hand, and most need no mask
		if masked = p.MaskText(text); masked != text {
			value, _ = jsontext.AppendQuote(nil, masked) // invalid UTF-8 becomes U+FFFD
			masked = canon.Text(value)
		}
	default:
		if hidden, _ := p.Mask(value); !bytes.Equal(hidden, value) {
			value, masked = hidden, rewrite.TextOf(hidden)
		}
	}
	return Content{canon.Digest(value), len(text)}, masked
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
