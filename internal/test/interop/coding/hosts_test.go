//go:build interop

package coding

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
)

// host is a coding agent. Each gets an empty home, a made-up key, and neither telemetry nor update checks.
type host struct {
	name string
	// prepare writes its settings, and returns its command line and variables.
	prepare func(w *workplace) (argv, env []string)
	// headless and attended are the arguments that come before a prompt.
	headless, attended []string
	shell              func(command string) step
}

var hosts = []host{claudeCode, codex, gemini}

var claudeCode = host{
	name:     "claude-code",
	headless: []string{"--permission-mode", "default", "-p"},
	attended: []string{"--permission-mode", "default"},
	shell:    func(command string) step { return step{tool: "Bash", args: object{"command": command}} },
	prepare: func(w *workplace) (argv, env []string) {
		w.write("../home/.claude.json", asJSON(object{
			"hasCompletedOnboarding": true, "projects": object{w.project: object{"hasTrustDialogAccepted": true}},
		}))
		w.write("../home/.claude/settings.json", `{"permissions": {"allow": ["Bash", "Edit", "Write", "Skill", "mcp__files"]}}`)
		return []string{program(w.t, "@anthropic-ai/claude-code@2.1.358", "@anthropic-ai/claude-code-*/claude")}, []string{
			"ANTHROPIC_BASE_URL=" + w.model.URL, "ANTHROPIC_AUTH_TOKEN=made-up",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_ERROR_REPORTING=1", "DISABLE_AUTOUPDATER=1",
		}
	},
}

const codexConfig = `
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { plugins = false, apps = false }
sandbox_mode = "workspace-write"
model_providers.scripted = { name = "scripted", base_url = "%s/v1", wire_api = "responses" }
projects.%q.trust_level = "trusted"
`

// A user trusts new hooks in a dialog, and automation with this flag.
const codexTrust = "--dangerously-bypass-hook-trust"

var codex = host{
	name:     "codex",
	headless: []string{"exec", codexTrust},
	attended: []string{codexTrust},
	shell:    func(command string) step { return step{tool: "exec_command", args: object{"cmd": command}} },
	prepare: func(w *workplace) (argv, env []string) {
		w.write("../home/.codex/config.toml", fmt.Sprintf(codexConfig, w.model.URL, w.project))
		return []string{program(w.t, "@openai/codex@0.177.4", "@openai/codex-*/vendor/*/bin/codex")}, nil
	},
}

const geminiSettings = `{
  // Gemini CLI takes comments, so installing must too.
  "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
  "tools": {"useRipgrep": false}
}`

var gemini = host{
	name:     "gemini",
	headless: []string{"--yolo", "-p"},
	attended: []string{"--yolo", "-i"},
	shell:    func(command string) step { return step{tool: "run_shell_command", args: object{"command": command}} },
	prepare: func(w *workplace) (argv, env []string) {
		w.write("../home/.gemini/settings.json", geminiSettings)
		return []string{program(w.t, "@google/gemini-cli@0.72.0", ".bin/gemini"), "--model", "gemini-2.5-flash"},
			[]string{"GOOGLE_GEMINI_BASE_URL=" + w.model.URL, "GEMINI_API_KEY=made-up"}
	},
}

func program(t *testing.T, pkg, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(peers.NPM(t, pkg), "node_modules", pattern))
	if len(found) == 0 {
		t.Fatalf("%s has no program for this system", pkg)
	}
	return found[0]
}

func forEachHost(t *testing.T, test func(*testing.T, host)) {
	for _, h := range hosts {
		t.Run(h.name, func(t *testing.T) { test(t, h) })
	}
}
