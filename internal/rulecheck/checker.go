// Package rulecheck holds the requests in a bundle to the maker-checker rules, as docs/evidence-format.md lists them.
// It shares the records' types with package approval and none of its decisions, so that a fault there shows here.
package rulecheck

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/countersign-desk/countersign/internal/authority"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/ledger"
	"github.com/countersign-desk/countersign/internal/passkey"
)

// Violated is the code of a broken rule.
const Violated = "rule_violated"

// Checker takes a bundle's entries in order. It keeps the requests that may still be decided or acted on,
// a summary of each other one, and a bit for each entry.
type Checker struct {
	pinned    map[string][]passkey.Key // by person
	brought   []authority.Change       // those not yet applied
	authority authority.State

	open    map[string]*request
	closed  map[shortID]summary
	counts  [tooOld + 1]count // of the closed ones, by sight
	salt    string
	sweepAt int // the number of open ones

	shown    indexSet // the entries whose bodies are in the bundle
	latest   []byte   // the latest recorded_at so far
	evidence evidence // the last one
	ending   *request // whose event must be the next entry
	termed   bool     // a request has been opened with its terms

	purged                     int // entries that were part of a request
	approvals, signed, vouched int // vouched ones were signed with a pinned key
	failure                    *event.Failure
}

// New returns a checker that knows of the changes that the bundle has brought, and holds people to their pinned keys.
func New(brought []authority.Change, pinned []passkey.Key) *Checker {
	c := &Checker{
		brought: brought, authority: authority.NewState(), pinned: map[string][]passkey.Key{},
		open: map[string]*request{}, closed: map[shortID]summary{}, salt: rand.Text(),
	}
	for _, key := range pinned {
		c.pinned[key.PersonID] = append(c.pinned[key.PersonID], key)
	}
	return c
}

// Add takes the next entry, and keeps none of its bytes.
func (c *Checker) Add(e ledger.Entry) {
	if c.failure != nil {
		return
	}
	for len(c.brought) > 0 && c.brought[0].Index < e.Index {
		c.authority.Apply(c.brought[0])
		c.brought = c.brought[1:]
	}
	kind := ledger.KindOfLeaf(e.Leaf)
	if e.Body == nil {
		if slices.Contains(partsOfRequests, ledger.Kind(kind)) {
			c.purged++
		}
		return
	}
	c.shown.add(e.Index)
	ending := c.ending
	c.take(ledger.Kind(kind), e)
	if ending != nil && e.Index == ending.last+1 && !ending.hasEvent {
		c.fail(ending.id, e.Index, errors.New("it has ended without an event"))
	}
	if at := ledger.TimeOfLeaf(e.Leaf); bytes.Compare(at, c.latest) > 0 {
		c.latest = append(c.latest[:0], at...)
	}
}

var partsOfRequests = []ledger.Kind{ledger.KindEvidence, ledger.KindRequest, ledger.KindBallot, ledger.KindEvent, ledger.KindClaim}

func (c *Checker) take(kind ledger.Kind, e ledger.Entry) {
	c.ending = nil
	switch kind {
	case ledger.KindChange:
		if change, ok := authority.Read(e.Index, e.Body); ok {
			c.authority.Apply(change)
		}
	case ledger.KindEvidence:
		judge(c, e, c.takeEvidence)
	case ledger.KindRequest, ledger.KindBallot, ledger.KindClaim, ledger.KindOutcome:
		judge(c, e, c.takeStep)
	case ledger.KindEvent:
		judge(c, e, c.takeEvent)
	case ledger.KindAudit:
		if bytes.Contains(e.Body, []byte(`"standing_approval":`)) && isUse(e.Body) {
			judge(c, e, c.takeUse)
		}
	}
}

// place is where and when an entry was recorded.
type place struct {
	index int64
	at    time.Time
}

// judge reads an entry's record, and notes the rule that take says it breaks.
func judge[R interface{ requestID() string }](c *Checker, e ledger.Entry, take func(place, R) error) {
	var body struct {
		Record R `json:"record"`
	}
	leaf, leafErr := ledger.ParseLeaf(e.Leaf)
	err := cmp.Or(json.Unmarshal(e.Body, &body), leafErr)
	switch {
	case err != nil:
		err = fmt.Errorf("the entry cannot be read: %.200w", err)
	case leaf.RecordedAt.String() < string(c.latest):
		err = errors.New("it is dated before an earlier entry")
	default:
		p := place{e.Index, leaf.RecordedAt.Time}
		err = take(p, body.Record)
		c.sweep(p)
	}
	if err != nil {
		c.fail(body.Record.requestID(), e.Index, err)
	}
}

func (c *Checker) fail(requestID string, index int64, why error) {
	if c.failure == nil {
		c.failure = event.Fail(Violated, "Request %.80s, at entry %d: %s.", requestID, index, strings.TrimSuffix(why.Error(), "."))
	}
}

// lacks reports whether an entry before the present one is left out of the bundle, or purged.
func (c *Checker) lacks(index int64) bool { return index >= 0 && !c.shown.has(index) }
