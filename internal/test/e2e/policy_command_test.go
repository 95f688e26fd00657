package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestPolicyCommands(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "policy.yaml")
	expect := func(status int, text string, args ...string) {
		t.Helper()
		wantExit(t, testkit.Exec(t, append([]string{"policy"}, args...)...), status, text)
	}
	expect(2, "no such file", "check", file)
	expect(2, "claude-code", "init", "other")
	expect(0, "default: require_approval", "init", "generic")
	expect(0, "", "init", "claude-code", "--out", file)
	expect(1, "file exists", "init", "generic", "--out", file)
	expect(0, "is valid: 10 rules", "check", file)
	testkit.Check(t, os.WriteFile(file, []byte("rules:\n  - id: r\n    effect: deny\n"), 0o600))
	expect(1, `line 3, column 13: rule "r"`, "check", file)
}
