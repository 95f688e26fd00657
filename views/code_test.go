package views

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/countersign-desk/countersign/internal/policy"
)

func TestADiffHoldsBothTextsWhole(t *testing.T) {
	text := rapid.Custom(func(t *rapid.T) string {
		line := rapid.SampledFrom([]string{"", "a", "b", "c = 1", "c = é2", "c = è2", "@@ -1,2 +1,2 @@", "+x", "-x", `\ No newline`, "d", "e", "f\r"})
		return strings.Join(rapid.SliceOfN(line, 1, 30).Draw(t, "lines"), "\n")
	})
	rapid.Check(t, func(t *rapid.T) {
		shared := "1\n2\n3\n4\n5\n6\n7\n8\n9\n"[:2*rapid.IntRange(0, 9).Draw(t, "shared")]
		before, after := text.Draw(t, "before")+shared+text.Draw(t, "end"), text.Draw(t, "after")+shared+text.Draw(t, "end")
		sides := map[byte][]string{}
		for _, line := range wholeDiff(before, after) {
			for _, side := range []byte{'-', '+'} {
				if line.sign == side || line.sign == ' ' {
					sides[side] = append(sides[side], line.text)
				}
			}
			if marked := line.text[line.from:line.to]; strings.ToValidUTF8(marked, "") != marked {
				t.Fatalf("%q is cut inside a character", line.text)
			}
		}
		if strings.Join(sides['-'], "\n") != before || strings.Join(sides['+'], "\n") != after {
			t.Fatalf("the diff has %q", sides)
		}
	})
}

func TestSQLKeepsEveryCharacterButTheSpaceBetweenStatements(t *testing.T) {
	word := rapid.SampledFrom([]string{"DELETE", "from", "t", "where", ";", " ", "\n", "'", "--", "/*", "*/", "(", ")", "é", `"`})
	rapid.Check(t, func(t *rapid.T) {
		sql := strings.Join(rapid.SliceOfN(word, 0, 20).Draw(t, "words"), "")
		rest := sql
		for _, statement := range sqlStatements(sql) {
			text := ""
			for _, token := range statement.tokens {
				text += token.text
			}
			at := strings.Index(rest, text)
			if at < 0 || at > 1 || strings.TrimSpace(rest[:at]) != "" {
				t.Fatalf("%q does not go on with %q", rest, text)
			}
			rest = rest[at+len(text):]
		}
		if strings.TrimSpace(rest) != "" {
			t.Fatalf("%q is lost", rest)
		}
	})
}

func TestAChecksValuesStandTogether(t *testing.T) {
	var values []policy.Value
	for _, pair := range [][2]string{
		{"args.id", `"R7"`}, {"size(trip[R7].legs)", "2"}, {"trip[R7].legs[0].day", "13"}, {"trip[R7].legs[1].day", "14"},
		{"flight[F1].from", `"OSL"`}, {"size(args.bags)", "3"},
	} {
		values = append(values, policy.Value{Name: pair[0], Value: []byte(pair[1])})
	}
	if got, want := string(valuesAsRecord(values).JSON()), `{"trip legs day":[13,14],"flight F1 from":"OSL","bags (how many)":3}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
