package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/policy"
)

func TestATypoIsReportedWhereItStandsInAnyStyleOfText(t *testing.T) {
	for _, when := range []string{
		">-\n      tool == \"é\" &&\n      args.n > 1 &&\n\n        typo == 2",
		"> # why\n      tool == 'a' &&\n      typo",
		"|\n      tool == 'a' &&\n        typo",
		"tool == 'a' &&\n      typo",
		"\"tool == \\\"a\\\" &&\n      typo\"",
		"'tool == ''a'' && typo'",
	} {
		source := "rules:\n  - id: r\n    effect: allow\n    when: " + when + "\n"
		before, _, _ := strings.Cut(source, "typo")
		want := fmt.Sprintf("line %d, column %d:", strings.Count(before, "\n")+1, len(before)-strings.LastIndex(before, "\n"))
		for _, end := range []string{"\n", "\r\n"} {
			if _, err := policy.Compile([]byte(strings.ReplaceAll(source, "\n", end))); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: %v, want %s", when, err, want)
			}
		}
	}
}
