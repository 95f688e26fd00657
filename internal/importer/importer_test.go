package importer

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/countersign-desk/countersign/internal/audit"
	"github.com/countersign-desk/countersign/internal/batch"
	"github.com/countersign-desk/countersign/internal/fault"
)

func TestTallyCountsLikeAMapAsItGrows(t *testing.T) {
	seen, err := newTally()
	if err != nil {
		t.Fatal(err)
	}
	defer seen.close()
	random, want := rand.New(rand.NewPCG(1, 2)), map[int]uint64{}
	for range 20_000 {
		n := random.IntN(8000)
		sum := sha256.Sum256(fmt.Append(nil, n))
		if got, err := seen.next([keyBytes]byte(sum[:])); err != nil || got != want[n] {
			t.Fatalf("key %d was seen %d times, not %d: %v", n, want[n], got, err)
		}
		want[n]++
	}
}

// sent returns what an import of file would send, each line with what names it, and the lines that it refuses.
func sent(t *testing.T, file []byte) (names []string, refused []int, err error) {
	im := Import{Refused: func(place batch.Place, cause *fault.Error) {
		if refused = append(refused, place.Line); cause.Code == "" || cause.Message == "" || cause.Line != place.Line {
			t.Errorf("line %d was refused without a cause: %+v", place.Line, cause)
		}
	}}
	err = im.read(bytes.NewReader(file), func(p *chunk) error {
		position := 0
		_, err := batch.Decode(p.message("").Body, func(item batch.Item) (any, error) {
			l := p.lines[position]
			if position++; item.Line != position || !bytes.Equal(item.JSON, l.json) {
				t.Errorf("the server would read line %d, %s, as %s", position, l.json, item.JSON)
			}
			if again, err := audit.ParseImported(item.JSON); p.path == recordsPath && (err != nil || !bytes.Equal(again.JSON, l.json)) {
				t.Errorf("the server would make %s of %s: %v", again.JSON, l.json, err)
			}
			names = append(names, fmt.Sprintf("%s %d %s", p.path, l.occurrence, l.json))
			return nil, nil
		})
		return err
	})
	return names, refused, err
}

const (
	aRecord   = `{"decision":"ALLOW","hook_type":"PRE_OUTPUT","reason":"","session_id":"s","timestamp":"2025-01-29T10:00:00Z"}`
	respelled = `{"timestamp": "2025-01-29T11:00:00+01:00", "session_id": "s", "reason": "", "hook_type": "pre_output", "decision": "allow"}`
	aLineage  = `{"lineage_id":"l"}`
	anEvent   = `{"event":{"approval_event_id":"e"}}`
)

func TestEqualRecordsAreNumberedAndKindsAreSorted(t *testing.T) {
	names, refused, err := sent(t, []byte(aRecord+"\n"+aLineage+"\n{}\n"+anEvent+"\n"+respelled))
	want := []string{"/v1/records 0 " + aRecord, "/v1/records 1 " + aRecord, "/v1/lineage 0 " + aLineage, "/v1/approval-events 0 " + anEvent}
	if err != nil || !slices.Equal(names, want) || !slices.Equal(refused, []int{3}) {
		t.Errorf("sent %q and refused %v: %v", names, refused, err)
	}
}

func TestARecordOverTheLimitIsPassedOver(t *testing.T) {
	large := "{\n" + strings.Repeat(`"a": "}`+strings.Repeat("x", 1<<20)+"\",\n", 9) + `"b": 1}`
	for _, file := range []string{aRecord + "\n" + large + "\n{}\n" + aLineage, "[" + aRecord + ",\n" + large + ",\n{},\n" + aLineage + "]"} {
		names, refused, err := sent(t, []byte(file))
		if err != nil || len(names) != 2 || !slices.Equal(refused, []int{2, 13}) {
			t.Errorf("sent %.200q and refused %v: %v", names, refused, err)
		}
	}
}

// FuzzImport holds that whatever is sent is read by the server as it was meant,
// and that a file which has grown, or has other line ends, sends it under the same names.
func FuzzImport(f *testing.F) {
	for _, seed := range []string{
		aRecord + "\n" + respelled, "[" + aRecord + ",\n" + anEvent + "]", "\uFEFF" + aLineage + "\r\n{\"a\":\n" + aRecord, "\x1f\x8b\x08", "\xff\xfe{\x00",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		names, _, err := sent(t, file)
		if err != nil && fault.From(err) == nil {
			t.Fatalf("the error does not name its cause: %v", err)
		}
		if err != nil || !utf8.Valid(file) {
			return
		}
		grown := slices.Concat(bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")), []byte("\n"+aRecord))
		again, _, _ := sent(t, grown)
		for _, name := range names {
			if !slices.Contains(again, name) {
				t.Fatalf("a second run would not send %s", name)
			}
		}
	})
}
