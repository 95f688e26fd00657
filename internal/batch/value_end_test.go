package batch

import (
	"testing"

	"pgregory.net/rapid"
)

func TestAValueEndsAtTheSamePlaceHoweverItArrives(t *testing.T) {
	texts := rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]byte("{{}[]\"\"\\,: \na")), 1, 24), 50, 50)
	rapid.Check(t, func(t *rapid.T) {
		start := valueEnd{inArray: rapid.Bool().Draw(t, "in an array"), byLines: rapid.Bool().Draw(t, "by lines")}
		for _, text := range texts.Draw(t, "texts") {
			text = append([]byte("{"), text...)
			whole, bytewise := start, start
			want, wantDone := 0, false
			for i := 0; i < len(text) && !wantDone; i++ {
				var more int
				more, wantDone = bytewise.find(text[i : i+1])
				want += more
			}
			if got, done := whole.find(text); got != want || done != wantDone || whole.doubtful != bytewise.doubtful {
				t.Fatalf("%q ends at %d, %v; a byte at a time at %d, %v", text, got, done, want, wantDone)
			}
		}
	})
}
