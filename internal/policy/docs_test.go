package policy

import (
	"cmp"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/countersign-desk/countersign/internal/audit"
)

var (
	yamlExample = regexp.MustCompile("(?s)```yaml\n(.*?)```")
	// A row of the table under an example: a tool and its arguments or a hook and its input, the taint, and the decision.
	exampleRow = regexp.MustCompile("(?m)^\\| `(\\S+) (\\{.*\\})` \\| `(\\w+)` \\| `(\\w+)`")
)

func TestExamplesInTheDocsDoWhatTheySay(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/policy.md")))
	rows := 0
	for _, at := range yamlExample.FindAllStringSubmatchIndex(page, -1) {
		p := compiled(t, page[at[2]:at[3]])
		after, _, _ := strings.Cut(page[at[1]:], "```yaml")
		for _, row := range exampleRow.FindAllStringSubmatch(after, -1) {
			rows++
			call := toolCall(t, row[1], row[2])
			if hook, err := audit.ParseHook(row[1]); err == nil {
				call = parsed(t, hook, row[2])
			}
			if v := p.Evaluate(call, Session{Taint: must(audit.ParseLevel(row[3]))}); string(v.Decision) != row[4] {
				t.Errorf("%s: got %s: %s", row[0], v.Decision, v.Reason)
			}
		}
	}
	if written := cmp.Or(strings.Count(page, "}` | `"), -1); rows != written {
		t.Fatalf("ran %d of %d examples", rows, written)
	}
}

func TestExamplesInTheDocsPassTheirOwnTests(t *testing.T) {
	for _, name := range []string{"docs/asking-less.md", "docs/policy-testing.md"} {
		examples := yamlExample.FindAllSubmatch(must(os.ReadFile("../../"+name)), -1)
		for _, example := range examples {
			if p, err := CheckFile(example[1], someMonday); err != nil || p.TestCount() == 0 {
				t.Errorf("%s\nhas no tests, or: %v", example[1], err)
			}
		}
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
	}
	if _, err := CheckFile(must(os.ReadFile("../../testdata/airline-policy.yaml")), someMonday); err != nil {
		t.Error(err)
	}
}
