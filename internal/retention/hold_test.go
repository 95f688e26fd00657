package retention

import (
	"slices"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/fault"
)

func TestNamesReadsAPastedList(t *testing.T) {
	if got := Names("\ufeffu-2\r\n\r\n  u 1\t\nu-2\r"); !slices.Equal(got, []string{"u 1", "u-2"}) {
		t.Errorf("got %q", got)
	}
	if got := Names(`"u-3 "` + "\n" + `"u-4"`); !slices.Equal(got, []string{`"u-4"`, "u-3 "}) {
		t.Errorf("in quotes: got %q", got)
	}
}

func TestCheckPointsAtTheFieldAtFault(t *testing.T) {
	for want, scope := range map[string]Scope{
		"":          {Matter: "m", From: noon},
		"/matter":   {Matter: " ", Agents: []string{"a"}},
		"/users":    {Matter: "m"},
		"/sessions": {Matter: "m", Sessions: []string{"a\x00b"}},
		"/agents":   {Matter: "m", Agents: slices.Repeat([]string{"a"}, MaxNames+1)},
		"/records":  {Matter: "m", RecordIDs: []string{strings.Repeat("x", 257)}},
		"/to":       {Matter: "m", From: noon, To: noon},
	} {
		got := ""
		if problem := fault.From(scope.Check()); problem != nil {
			for _, cause := range problem.Causes {
				got += cause.Pointer
			}
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
