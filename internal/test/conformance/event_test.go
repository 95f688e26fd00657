//go:build conformance

package conformance

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/internal/canon"
	"github.com/countersign-desk/countersign/internal/event"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestUpstreamEvent(t *testing.T) {
	t.Parallel()
	const name, digest = "reference/approved-event.json", "sha256:d159a2413e7d8fa990a541e82c1d482d65613bcc8c8f17e7573e6493d20bfa06"
	if result := testkit.Exec(t, "verify", dataPath(t, name), "--digest", digest); result.Status != 0 {
		t.Errorf("%+v", result)
	}
	changed := testkit.TempFile(t, bytes.Replace(readData(t, name), []byte(`"approved"`), []byte(`"rejected"`), 1))
	if result := testkit.Exec(t, "verify", changed, "--digest", digest); result.Status != 1 || !strings.Contains(result.Stdout, event.RecordHashMismatch) {
		t.Errorf("with another decision: %+v", result)
	}
}

func TestDateTimeFormat(t *testing.T) {
	t.Parallel()
	var groups []struct {
		Tests []struct {
			Description string         `json:"description"`
			Data        jsontext.Value `json:"data"`
			Valid       bool           `json:"valid"`
		} `json:"tests"`
	}
	testkit.Check(t, json.Unmarshal(readData(t, "json-schema-date-time/date-time.json"), &groups))
	example, err := canon.Canonicalize(readData(t, "reference/approved-event.json"))
	testkit.Check(t, err)
	cases := 0
	for _, group := range groups {
		for _, c := range group.Tests {
			cases++
			// The format lets other types pass, but an event's times must also be strings.
			want := c.Valid && c.Data.Kind() == '"'
			for _, field := range []string{"requested_at", "expires_at", "decided_at"} {
				if report := event.Verify(canon.With(example, field, c.Data), event.Against{}); report.Valid != want {
					t.Errorf("%s, as %s: got %+v", c.Description, field, report.Failures)
				}
			}
		}
	}
	if cases != 33 {
		t.Errorf("read %d cases, want 33", cases)
	}
}
