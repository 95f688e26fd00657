package policy

import (
	"regexp"
	"strings"

	"github.com/countersign-desk/countersign/internal/audit"
)

// Output is where a call sends data.
type Output struct {
	Channel    string
	Recipients []string // masked, and each cut to the length of an id

	channelLevel, recipientLevel audit.Level
}

// Level is the highest level that may go there: the effective classification.
func (o *Output) Level() audit.Level { return min(o.channelLevel, o.recipientLevel) }

// newOutput classifies a destination. An addressed output with no recipient could go anywhere.
func (p *Policy) newOutput(channel string, recipients []string, addressed bool) *Output {
	if listed, ok := p.channels.exact[lowerASCII(channel)]; ok {
		channel = listed.pattern // so that one search finds all that went there
	}
	out := &Output{Channel: channel, channelLevel: p.channelLevel(channel), recipientLevel: audit.Restricted}
	for _, text := range recipients {
		if strings.Contains(text, `"`) {
			text = quotedName.ReplaceAllLiteralString(text, "<")
		}
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;\n\r", r) }) {
			for _, recipient := range p.split(strings.TrimSpace(part)) {
				out.recipientLevel = min(out.recipientLevel, p.recipientLevel(recipient))
				if len(out.Recipients) < MaxNamed {
					out.Recipients = append(out.Recipients, cut(p.MaskText(recipient), audit.MaxIDBytes))
				}
			}
		}
	}
	if addressed && len(out.Recipients) == 0 {
		out.recipientLevel = audit.Public
	}
	return out
}

var (
	quotedName   = regexp.MustCompile(`"[\pL\pM ,.'-]*" *<`) // its comma separates nobody
	namedAddress = regexp.MustCompile(`^[\pL\pM .'"-]*<([^<>\s]+)>$`)
	plainAddress = regexp.MustCompile(`^[\pL\pN._+'=-]+@[\pL\pN._-]+$`)
)

// split finds the recipients in text that has no commas: one that policy
// lists as it stands, an address after a name, or else every word.
func (p *Policy) split(text string) []string {
	if _, listed := p.recipients.exact[lowerASCII(text)]; listed {
		return []string{text}
	}
	if strings.HasSuffix(text, ">") {
		if match := namedAddress.FindStringSubmatch(text); match != nil {
			return match[1:]
		}
	}
	return strings.Fields(text)
}

func (p *Policy) channelLevel(channel string) audit.Level {
	listed, _ := p.channels.find(channel, lower)
	return listed.value
}

func (p *Policy) recipientLevel(recipient string) audit.Level {
	listed, _ := p.recipients.find(recipient, lower)
	// The star in *@corp.example must not swallow another address or a URL.
	if len(listed.glob) > 1 && strings.Contains(listed.pattern, "@") && !plainAddress.MatchString(recipient) {
		return audit.Public
	}
	return listed.value
}
