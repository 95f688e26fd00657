package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"
)

var installation = Installation{Host: &claudeCode, Program: "/opt/my tools/countersign", Wait: time.Minute}

func TestInstallingKeepsOtherHooksAndReplacesOurs(t *testing.T) {
	t.Parallel()
	commands := rapid.SampledFrom([]string{"lint --fix", "other hook claude-code", "/usr/bin/countersign hook claude-code --wait 5m0s || exit 2"})
	rapid.Check(t, func(t *rapid.T) {
		groups := []any{}
		for _, group := range rapid.SliceOfN(rapid.SliceOfN(commands, 0, 3), 0, 4).Draw(t, "groups") {
			hooks := []any{}
			for _, command := range group {
				hooks = append(hooks, map[string]string{"command": command})
			}
			groups = append(groups, map[string]any{"hooks": hooks})
		}
		hooks, _ := json.Marshal(map[string]any{"PreToolUse": groups})
		before := `{"z":9007199254740993,"hooks":` + string(hooks) + `,"a":"<é>"}`
		once, err := installation.Merge([]byte(before))
		twice, _ := installation.Merge(once)
		after := strings.Join(strings.Fields(string(once)), " ")
		if err != nil || string(twice) != string(once) || !strings.HasPrefix(after, `{ "z": 9007199254740993,`) || !strings.HasSuffix(after, `"a": "<é>" }`) {
			t.Fatalf("%v\n%s\n%s", err, once, twice)
		}
		for text, want := range map[string]int{
			"lint --fix": strings.Count(before, "lint --fix"), "other hook": strings.Count(before, "other hook"),
			"/usr/bin/countersign": 0, "my tools": len(claudeCode.stages),
		} {
			if got := strings.Count(after, text); got != want {
				t.Fatalf("%q stands %d times in %s", text, got, once)
			}
		}
	})
}

func TestInstallingKeepsGeminisComments(t *testing.T) {
	t.Parallel()
	merged, err := Installation{Host: &gemini, Program: "countersign"}.Merge([]byte("{\n  // mine\n  \"hooks\": null\n}"))
	if err != nil || !strings.Contains(string(merged), "// mine") || !strings.Contains(string(merged), "countersign hook gemini") {
		t.Errorf("%s, %v", merged, err)
	}
}

func TestInstallingTakesFilesAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	for content, want := range map[string]string{
		"":                                      "my tools",
		"\uFEFF{\r\n\"model\": \"x\"\r\n}\r\n":  `"model": "x"`,
		"{\n  // mine\n  \"hooks\": null,\n}":   "is unchanged: it has a comment",
		`{"disableAllHooks": true}`:             "is unchanged: it turns all hooks off",
		`{"hooks": {"PreToolUse": null}}`:       "my tools",
		`{"model": `:                            "is unchanged: it is not JSON",
		`[]`:                                    "is unchanged: it is not a settings file",
		`{"hooks": {"PreToolUse": {"a": "b"}}}`: "is unchanged: hooks.PreToolUse is not a list",
	} {
		// Many keep their settings elsewhere, behind a link.
		file, link := filepath.Join(t.TempDir(), "kept.json"), filepath.Join(t.TempDir(), "settings.json")
		if os.WriteFile(file, []byte(content), 0o600) != nil || os.Symlink(file, link) != nil {
			t.Fatal("cannot write the settings")
		}
		err := installation.Install(link)
		after, _ := os.ReadFile(file)
		info, _ := os.Stat(file)
		if err != nil && (!strings.Contains(err.Error(), want) || string(after) != content) {
			t.Errorf("%q: %v", content, err)
		}
		if err == nil && (!strings.Contains(string(after), want) || !strings.Contains(string(after), "my tools") || info.Mode().Perm() != 0o600) {
			t.Errorf("%q became %s, %s", content, after, info.Mode())
		}
	}
}
