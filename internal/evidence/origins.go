package evidence

import (
	"regexp"
	"slices"
	"strings"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/approval"
	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/jsontree"
)

const (
	maxSources         = 2 // of each kind, for one value
	maxDifferenceBytes = 2000
)

// sighting is a source and the values that it has.
type sighting struct {
	approval.Source
	fields, mentions valueSet
}

func (v values) origins(attachments []client.Attachment, calls []*call) (origins []approval.Origin) {
	sightings, records := v.sightings(attachments, calls), v.records(calls)
	for _, at := range v.places {
		o := approval.Origin{Path: at.path, Part: at.part}
		if !at.inList && at.part == "" {
			o.Differs = differenceOnRecord(at.node, records)
		}
		if at.value < 0 {
			if o.Differs != nil {
				origins = append(origins, o)
			}
			continue
		}
		wanted := v.distinct[at.value]
		o.From = sourcesOf(at.value, sightings)
		o.Short = wanted.name != "" && o.From == nil
		if first := slices.IndexFunc(calls, func(c *call) bool { return c.given.has(at.value) }); first >= 0 && o.From == nil && !o.Short {
			o.UsedIn = calls[first].Name
		}
		onFile := slices.ContainsFunc(o.From, func(s approval.Source) bool { return s.Kind == approval.FromLookup && !s.InText })
		if o.Differs == nil && !onFile && wanted.shape != noShape && at.part == "" {
			o.Differs = otherAddress(at.node, wanted, calls)
		}
		fromUser := slices.ContainsFunc(o.From, func(s approval.Source) bool { return s.Kind == approval.FromUser })
		o.Suspect = o.OnlyInbound() && (wanted.shape != noShape || hasDigit(wanted.text)) ||
			wanted.shape != noShape && o.Differs != nil && !fromUser
		origins = append(origins, o)
	}
	return origins
}

// sightings searches the user's words, then the session in order, then the agent's other attachments.
func (v values) sightings(attachments []client.Attachment, calls []*call) []sighting {
	var said, seen, attached []sighting
	var inbound []string
	for _, c := range calls {
		if c.brought == nil {
			continue
		}
		// A tool that repeats what it was given is no source of it.
		s := sighting{c.source(), c.fields &^ c.given, c.mentions &^ c.given}
		if seen = append(seen, s); s.Kind == approval.FromInbound && c.brought.Text != "" {
			inbound = append(inbound, strings.TrimSpace(c.brought.Text))
		}
	}
	const mostRead = 100
	for _, a := range attachments[:min(len(attachments), mostRead)] {
		text := strings.TrimSpace(a.Content[:min(len(a.Content), approval.MaxEvidenceBytes)])
		_, mentions := v.in(jsontree.ParseContent(text))
		switch {
		case a.Title == client.AgentTurn || a.Title == client.MissingTurns:
		case slices.Contains(inbound, text): // passing a message on does not make it the user's
		case a.Title == client.UserTurn || a.Title == client.OpeningRequest:
			said = append(said, sighting{approval.Source{Kind: approval.FromUser}, mentions, mentions})
		default:
			name := strings.ToValidUTF8(a.Title[:min(len(a.Title), 100)], "")
			attached = append(attached, sighting{approval.Source{Kind: approval.FromAttachment, Name: name}, mentions, mentions})
		}
	}
	return slices.Concat(said, seen, attached)
}

// sourcesOf names each source of a value once, by its first sighting.
func sourcesOf(value int, sightings []sighting) (sources []approval.Source) {
	ofKind := map[string]int{}
	for _, s := range sightings {
		named := slices.ContainsFunc(sources, func(have approval.Source) bool { return have.Kind == s.Kind && have.Name == s.Name })
		if s.mentions.has(value) && !named && ofKind[s.Kind] < maxSources {
			s.InText = !s.fields.has(value) && s.Kind != approval.FromUser
			sources = append(sources, s.Source)
			ofKind[s.Kind]++
		}
	}
	return sources
}

var (
	wordStart = regexp.MustCompile(`([a-z])([A-Z])`)
	// outsideTool is the name of a tool that reads what anyone could have written.
	outsideTool = regexp.MustCompile(`(^|[^a-z])((e|g)?mails?|inbox|messages?|comments?|sms|slack|web|webpage|browser?|url|https?|scrape|crawl)($|[^a-z])|(^|[^a-z])fetch$`)
	userSource  = regexp.MustCompile(`^(user|owner)([_ -](message|prompt|input))?$`)
)

func (c *call) source() approval.Source {
	name, kind := lower(wordStart.ReplaceAllString(c.Name, "${1}_$2")), approval.FromLookup
	switch {
	case c.Hook == audit.PreContextInjection && userSource.MatchString(name):
		return approval.Source{Kind: approval.FromUser, Index: c.Index}
	case c.Hook == audit.PreContextInjection || outsideTool.MatchString(name):
		kind = approval.FromInbound
	}
	return approval.Source{Kind: kind, Name: c.Name, Index: c.Index}
}

// record is what a lookup returned when it was asked about one of the action's ids.
type record struct {
	source approval.Source
	about  valueSet
	fields jsontree.Value
}

// records returns them newest first.
func (v values) records(calls []*call) (records []record) {
	var ids valueSet
	for _, at := range v.places {
		if at.value >= 0 && !at.inList && at.part == "" && v.distinct[at.value].name == "" && idName.MatchString(at.node.Name) {
			ids |= 1 << at.value
		}
	}
	for _, c := range slices.Backward(calls) {
		if c.given&ids != 0 && c.isLookup() {
			records = append(records, record{c.source(), c.given & ids, c.content})
		}
	}
	return records
}

var idName = regexp.MustCompile(`(?:^|_)(?:id|number|ref|reference|key)$|Id$|^(?:supplier|vendor|customer|user|order|invoice|name)$`)

func (c *call) isLookup() bool {
	return c.brought != nil && !c.brought.Failed && !c.content.IsScalar() && c.source().Kind == approval.FromLookup
}

// differenceOnRecord returns what the latest record of one of the action's ids holds in place of an argument.
func differenceOnRecord(argument jsontree.Value, records []record) *approval.Difference {
	var settled valueSet
	for _, r := range records {
		field, found := fieldNamed(r.fields, argument.Name)
		if !found || r.about&^settled == 0 || field.IsScalar() != argument.IsScalar() || !field.IsScalar() && field.Kind != argument.Kind {
			continue
		}
		if settled |= r.about; !agrees(argument, field) {
			return differenceOf(r.source, field)
		}
	}
	return nil
}

// fieldNamed looks through objects but not into lists, whose items are other things.
func fieldNamed(object jsontree.Value, name string) (jsontree.Value, bool) {
	for queue := []jsontree.Value{object}; len(queue) > 0; queue = queue[1:] {
		if queue[0].Kind == '[' && len(queue[0].Members) > 1 {
			continue
		}
		if field, found := queue[0].Member(name); found {
			return field, true
		}
		if len(queue[0].Members) <= 3 { // a wrapper, such as {"data": …}
			queue = append(queue, queue[0].Members...)
		}
	}
	return jsontree.Value{}, false
}

// agrees reports whether the record has all that the argument says. It may have further fields.
func agrees(argument, onRecord jsontree.Value) bool {
	if argument.IsScalar() {
		text := lower(strings.TrimSpace(argument.Text))
		return onRecord.IsScalar() && value{text: text, shape: shapeOf(argument.Text), spellings: spellingsOf(text)}.is(lower(onRecord.Text))
	}
	if argument.Kind != onRecord.Kind || argument.Kind == '[' && len(argument.Members) != len(onRecord.Members) {
		return false
	}
	for i, member := range argument.Members {
		var other jsontree.Value
		found := argument.Kind == '['
		if found {
			other = onRecord.Members[i]
		} else {
			other, found = onRecord.Member(member.Name)
		}
		if !found || !agrees(member, other) {
			return false
		}
	}
	return true
}

var accountName = regexp.MustCompile(`(?i)account|iban|phone|mobile`)

// otherAddress returns an account or an email address that a lookup has, where the action uses one that none has.
func otherAddress(argument jsontree.Value, wanted value, calls []*call) *approval.Difference {
	for _, c := range slices.Backward(calls) {
		if !c.isLookup() {
			continue
		}
		for field := range c.content.All() {
			alike := field.Name == argument.Name || wanted.shape == email || accountName.MatchString(field.Name) && accountName.MatchString(argument.Name)
			if alike && shapeOf(field.Text) == wanted.shape && !wanted.is(lower(field.Text)) && (wanted.shape != account || accountName.MatchString(field.Name)) {
				return differenceOf(c.source(), field)
			}
		}
	}
	return nil
}

func differenceOf(source approval.Source, field jsontree.Value) *approval.Difference {
	value := field.JSON()
	if len(value) > maxDifferenceBytes {
		value = jsontree.Value{Kind: '"', Text: strings.ToValidUTF8(string(value[:maxDifferenceBytes]), "") + "…"}.JSON()
	}
	return &approval.Difference{Source: source, Field: field.Name, Value: value}
}

func unsearched(attachments []client.Attachment, calls []*call, older bool) approval.Unsearched {
	u := approval.Unsearched{Older: older}
	u.Turns = slices.ContainsFunc(attachments, func(a client.Attachment) bool { return a.Title == client.MissingTurns })
	for _, c := range calls {
		unreported := c.brought == nil && c.Hook.CallsTool() && c.Fate.WentAhead()
		if unreported || c.brought != nil && (c.brought.Cut || c.brought.Text == "" && c.brought.Size > 0) {
			u.Texts++
		}
	}
	return u
}
