package rulecheck

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/identity"
	"github.com/countersign-desk/countersign/internal/ledger"
)

const grant = `{"kind":"group","role":"reviewer","value":"staff"}`

// issuer writes entries as a server would, whether or not the rules allow them.
type issuer struct {
	emit   func(ledger.Entry)
	index  int64
	now    time.Time
	hiding bool // entries are left out of the bundle

	id, digest string // of the request at hand
	last       int64
}

func newIssuer(emit func(ledger.Entry)) *issuer {
	i := &issuer{emit: emit, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	i.write(ledger.KindChange, `{"change":"grant_added","grant":`+grant+`}`)
	return i
}

func (i *issuer) write(kind ledger.Kind, record string) {
	if !i.hiding {
		draft := ledger.Seal(kind, ledger.SourceOf(identity.Actor{Type: identity.ActorGate}), []byte(record))
		i.emit(ledger.Entry{Index: i.index, Leaf: draft.AppendLeaf(nil, canon.At(i.now).String()), Body: draft.Body})
	}
	i.index++
}

func (i *issuer) step(kind ledger.Kind, what, more string) {
	i.write(kind, fmt.Sprintf(`{"request_id":%q,"what":%q,"at":%q,"evidence_digest":%q,"previous_index":%d%s}`, i.id, what, canon.At(i.now), i.digest, i.last, more))
	i.last = i.index - 1
}

func (i *issuer) event(decision string) {
	i.write(ledger.KindEvent, fmt.Sprintf(`{"request_id":%q,"event":{"request_id":%[1]q,"decision":%q,"reviewer":{"id":"ann"},"presented_evidence_digest":%q}}`,
		i.id, decision, i.digest))
}

// play does what each word says to the request with the id.
func (i *issuer) play(id, words string) {
	if id != i.id {
		i.id, i.last = id, 0
	}
	for word := range strings.FieldsSeq(words) {
		switch word {
		case "open":
			evidence := fmt.Sprintf(`{"request_id":%q,"rules":[{"rule":"r","role":"reviewer","approvals":1,`+
				`"expires_in":"30m","claim_within":"15m","standing":{"up_to":"1h","uses":2}}]}`, id)
			i.digest = canon.Digest([]byte(evidence))
			i.write(ledger.KindEvidence, evidence)
			i.step(ledger.KindRequest, "opened", `,"terms":{"makers":["bob"]}`)
		case "approved", "rejected":
			i.step(ledger.KindBallot, word, `,"by":{"id":"ann","roles":["reviewer"]},"voter":{"grants":[`+grant+`]},"standing":{"for":"1h","uses":2}`)
			i.event(word)
		case "event":
			i.event("approved")
		case "claimed":
			i.step(ledger.KindClaim, word, "")
		case "use":
			i.write(ledger.KindAudit, fmt.Sprintf(`{"metadata":{"ballots":[%d],"standing_approval":%q}}`, i.last, id))
		case "hide", "show":
			i.hiding = word == "hide"
		case "other":
			i.write(ledger.KindAudit, `{}`)
		case "wait":
			i.now = i.now.Add(25 * time.Minute)
		default:
			i.step(ledger.KindRequest, word, "")
		}
	}
}

// verdict plays one request's words, each followed by another request, and sweeps before every entry or never.
func verdict(words string, sweeps bool) (report event.Report, err error) {
	c := New(nil, nil)
	i := newIssuer(func(e ledger.Entry) {
		if c.sweepAt = math.MaxInt; sweeps {
			c.sweepAt = 0
		}
		c.Add(e)
	})
	for n, word := range strings.Fields(words) {
		i.play("req", word)
		other := *i
		other.play(fmt.Sprint("other", n), "open rejected")
		i.index = other.index
	}
	return report, c.Conclude(&report)
}

func TestAClosedRequestIsStillHeldToTheRules(t *testing.T) {
	for words, want := range map[string]string{
		"open approved claimed wait wait wait ran":       "<nil>",
		"open approved claimed wait wait use use":        "<nil>",
		"open approved wait wait wait hide ran show ran": "<nil>",
		"open approved claimed wait wait wait claimed":   "claimed twice",
		"open approved wait wait wait claimed":           "after its window",
		"open approved wait wait wait use":               "beyond what its rules allow",
		"open approved claimed use use use":              "beyond what rule r allows",
		"open approved claimed standing_ended use":       "after it was ended",
		"open approved revoked claimed":                  "after it was revoked",
		"open rejected claimed":                          "without having been approved",
		"open rejected approved":                         "ballot after its end",
		"open rejected edited":                           "edited after its end",
		"open rejected event":                            "second event",
		"open rejected open":                             "opened twice",
		"hide open approved show claimed claimed":        "claimed twice",
	} {
		if _, err := verdict(words, true); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", words, err, want)
		}
	}
}

func TestClosingChangesNoVerdict(t *testing.T) {
	starts := rapid.SampledFrom([]string{"open", "open approved", "open approved claimed", "open rejected", "hide open show", "hide open approved show"})
	word := rapid.SampledFrom(strings.Fields("open approved rejected event claimed use use revoked standing_ended edited ran hide show wait wait wait wait"))
	rapid.Check(t, func(t *rapid.T) {
		words := starts.Draw(t, "start") + " " + strings.Join(rapid.SliceOfN(word, 1, 8).Draw(t, "words"), " ")
		kept, keptErr := verdict(words, false)
		swept, sweptErr := verdict(words, true)
		place := func(err error) string {
			where, _, _ := strings.Cut(fmt.Sprint(err), ": a use")
			where, _, _ = strings.Cut(where, ": use")
			return where
		}
		if fmt.Sprint(kept) != fmt.Sprint(swept) || place(keptErr) != place(sweptErr) {
			t.Fatalf("%s: %v %v, but with sweeps %v %v", words, kept, keptErr, swept, sweptErr)
		}
	})
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools are emptied by the second
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnEndedRequestTakesLittleMemory(t *testing.T) {
	const requests = 5000
	for words, most := range map[string]int64{
		"open approved claimed ran wait":       100,
		"open approved wait":                   100,
		"open rejected":                        100,
		"hide open approved show claimed wait": 100,
		"hide other show other":                8,
	} {
		c := New(nil, nil)
		i := newIssuer(c.Add)
		i.play("first", words) // which fills the decoder's caches
		before := liveBytes()
		for n := range requests {
			i.play(fmt.Sprintf("req_%026d", n), words)
		}
		each := (liveBytes() - before) / requests
		if err := c.Conclude(new(event.Report)); err != nil || each > most {
			t.Errorf("%s: %d bytes each, want at most %d; %v", words, each, most, err)
		}
		t.Logf("%s: %d bytes each", words, each)
	}
}
