package access

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestACodeIsRecognisedHoweverItIsTyped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		code, typed := rapid.StringOfN(rapid.RuneFrom([]rune(codeLetters)), codeLength, codeLength, -1).Draw(t, "code"), ""
		for _, letter := range code {
			typed += rapid.SampledFrom([]string{"", " ", "-", "–", "\u00a0"}).Draw(t, "gap")
			typed += rapid.SampledFrom([]string{string(letter), strings.ToLower(string(letter))}).Draw(t, "case")
		}
		if got := codeIn(typed); got != code {
			t.Fatalf("%q was read as %q", typed, got)
		}
	})
}
