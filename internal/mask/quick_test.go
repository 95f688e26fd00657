package mask

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/canon"
)

func TestTheQuickLookPassesNothingThatTheWalkWouldMask(t *testing.T) {
	policies := rapid.SampledFrom([]Masker{{}, New([]string{"reason"}, nil)})
	piece := rapid.SampledFrom([]string{
		"password", "name", "value", "--token", "hunter2!", "ghp_0123456789abcdefghijABCDEF", "Bearer ", "word", "reason", "id",
		"token", "secret", "pwd", "mysql", "-pHunter2", "4111111111111111", "Zx9Qw8Er7Ty6Ui5Op4As",
		`"`, `\`, "\n", "\t", ":", "=", " ", "{", "}", "[", "]", `{"password":"x"}`,
		"key", "card", `{"card": 4111111111111111}`, `[ "mysql" , "-pHunter2" ]`, `{"pass\u0077ord" : 1}`, `["\u27e6masked 1⟧"]`, `{"a": 1}`,
	})
	text := rapid.Map(rapid.SliceOfN(piece, 0, 4), func(pieces []string) string { return strings.Join(pieces, "") })
	documents := rapid.SliceOfN(rapid.OneOf(text.AsAny(), rapid.MapOfN(text, text, 0, 2).AsAny(), rapid.SliceOfN(piece, 0, 3).AsAny(),
		rapid.MapOfN(piece, rapid.SampledFrom([]any{1, 4111111111111111, []int{4111111111111111}}), 0, 2).AsAny()), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		p := policies.Draw(t, "policy")
		for _, document := range rapid.SliceOfN(documents, 50, 50).Draw(t, "documents") {
			canonical, _ := canon.Marshal(document)
			if walked := p.newWalk().Canonical(canonical); p.plainlyClean(canonical, false) && !bytes.Equal(walked, canonical) {
				t.Fatalf("%s passed, yet masks as %s", canonical, walked)
			}
			spaced := canonical.Clone()
			if err := spaced.Indent(jsontext.SpaceAfterColon(true)); err != nil {
				t.Fatal(err)
			}
			if text := string(spaced); p.MaskText(text) != p.newWalk().InText(text) {
				t.Fatalf("%s passed, yet masks as %s", text, p.newWalk().InText(text))
			}
		}
	})
}
