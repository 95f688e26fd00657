package approval

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/policy"
)

// MaxEvidenceBytes bounds what an evidence document holds beside the action itself.
const MaxEvidenceBytes = 100_000

// Shortened names a part of the evidence that was too long to keep whole.
type Shortened struct {
	Part   string `json:"part"`   // its name in the document
	Size   int    `json:"size"`   // of its canonical JSON, whole
	Digest string `json:"digest"` // of the same
}

// Seal returns the document within its bound, and its canonical bytes. The action is never cut.
func (e Evidence) Seal() (Evidence, jsontext.Value, error) {
	canonical, err := canon.Marshal(e)
	if err != nil || len(canonical) <= MaxEvidenceBytes {
		return e, canonical, err
	}
	rest := e
	rest.Action, rest.Change, rest.Edits, rest.RecordIDs = nil, nil, nil, nil // the action, and the records that it names
	fitted, cuts := rest, map[string]any{}
	const spare = 2000 // for Shortened, and the names of the members that were set aside
	for limit := 64 << 10; limit > 0; limit /= 2 {
		if canonical, err = canon.Marshal(fitted); err != nil || len(canonical) <= MaxEvidenceBytes-spare {
			break
		}
		fitted = rest.cutTo(limit, cuts)
	}
	for _, name := range slices.Sorted(maps.Keys(cuts)) {
		if !slices.ContainsFunc(e.Shortened, func(s Shortened) bool { return s.Part == name }) {
			whole, _ := canon.Marshal(cuts[name]) // the document that holds it has been marshalled
			fitted.Shortened = append(slices.Clip(fitted.Shortened), Shortened{name, len(whole), canon.Digest(whole)})
		}
	}
	if err != nil {
		return e, nil, err
	}
	fitted.Action, fitted.Change, fitted.Edits, fitted.RecordIDs = e.Action, e.Change, e.Edits, e.RecordIDs
	canonical, err = canon.Marshal(fitted)
	return fitted, canonical, err
}

// cutter shortens texts to limit bytes and lists to a length in proportion, and notes whether it had to.
type cutter struct {
	limit int
	cut   bool
}

func (c *cutter) text(text string) string {
	c.cut = c.cut || len(text) > c.limit
	return shorten(text, c.limit)
}

func (c *cutter) value(value jsontext.Value) jsontext.Value {
	if len(value) <= c.limit {
		return value
	}
	quoted, _ := jsontext.AppendQuote(nil, c.text(string(value))) // the text is valid UTF-8
	return quoted
}

// each returns a copy of the first items, each shortened by cut.
func each[T any](c *cutter, items []T, cut func(*T)) []T {
	most := c.limit/8 + 1
	c.cut = c.cut || len(items) > most
	items = slices.Clone(items[:min(len(items), most)])
	for i := range items {
		cut(&items[i])
	}
	return items
}

// cutTo returns a copy in which no text is longer than limit, and puts each part that it cut into cuts, whole.
// The session gives way first.
func (e Evidence) cutTo(limit int, cuts map[string]any) Evidence {
	whole := e
	part := func(name string, was any, limit int, cut func(*cutter)) {
		c := &cutter{limit: limit}
		if cut(c); c.cut {
			cuts[name] = was
		}
	}
	part("session", whole.Session, limit/4, e.Session.cut)
	part("summary", whole.Summary, limit, func(c *cutter) { e.Summary = c.text(e.Summary) })
	part("title", whole.Title, limit, func(c *cutter) { e.Title = c.text(e.Title) })
	part("attachments", whole.Attachments, limit, e.cutAttachments)
	part("checks", whole.Checks, limit, e.cutChecks)
	part("rounds", whole.Rounds, limit, e.cutRounds)
	part("appeal", whole.Appeal, limit, e.cutAppeal)
	part("origins", whole.Origins, limit, e.cutOrigins)
	part("makers", whole.Makers, limit, func(c *cutter) { e.Makers = each(c, e.Makers, func(m *Maker) { m.Name = c.text(m.Name) }) })
	return e
}

func (e *Evidence) cutAttachments(c *cutter) {
	e.Attachments = each(c, e.Attachments, func(a *client.Attachment) { a.Title, a.Content = c.text(a.Title), c.text(a.Content) })
}

// cutChecks keeps every check, and shortens what they read.
func (e *Evidence) cutChecks(c *cutter) {
	e.Checks = slices.Clone(e.Checks)
	for i, check := range e.Checks {
		e.Checks[i].Detail = c.text(check.Detail)
		e.Checks[i].Values = each(c, check.Values, func(v *policy.Value) { v.Value = c.value(v.Value) })
	}
}

func (e *Evidence) cutRounds(c *cutter) {
	e.Rounds = each(c, e.Rounds, func(r *Round) {
		r.Answer = c.text(r.Answer)
		r.Ballots = each(c, r.Ballots, func(b *RoundBallot) { b.Comment = c.text(b.Comment) })
	})
}

func (e *Evidence) cutAppeal(c *cutter) {
	if e.Appeal != nil {
		appeal := *e.Appeal
		appeal.Rejection, appeal.Grounds = c.text(appeal.Rejection), c.text(appeal.Grounds)
		e.Appeal = &appeal
	}
}

func (e *Evidence) cutOrigins(c *cutter) {
	e.Origins = each(c, e.Origins, func(o *Origin) {
		if o.Differs != nil {
			differs := *o.Differs
			differs.Value = c.value(differs.Value)
			o.Differs = &differs
		}
	})
}

func (s *SessionSoFar) cut(c *cutter) {
	calls, requests := len(s.Related)+len(s.Recent), len(s.Requests)
	s.Related = each(c, s.Related, func(call *EarlierCall) { call.cut(c) })
	s.Recent = each(c, s.Recent, func(call *EarlierCall) { call.cut(c) })
	s.Requests = each(c, s.Requests, func(r *EarlierRequest) { r.Comment = c.text(r.Comment) })
	s.LeftOut += int64(calls - len(s.Related) - len(s.Recent))
	s.RequestsLeftOut += int64(requests - len(s.Requests))
}

func (call *EarlierCall) cut(c *cutter) {
	if len(call.Input) > c.limit {
		call.Input, call.Edits, c.cut = nil, nil, true
	}
	for _, text := range []**Text{&call.Text, &call.Response} {
		if *text != nil && len((*text).Text) > c.limit {
			shorter := **text
			shorter.Text, shorter.Cut = c.text(shorter.Text), true
			*text = &shorter
		}
	}
}
