package agent

import (
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// HookSettings returns the Claude Code settings that run `program hook
// claude-code` with flags around every tool call.
func HookSettings(program string, wait time.Duration, flags ...string) (string, error) {
	words := append([]string{program, "hook", "claude-code", "--wait", wait.String()}, flags...)
	matchers := []map[string]any{{
		"matcher": "*",
		"hooks": []map[string]any{{
			"type": "command",
			// Versions without onFailure block on status 2 only, not on a missing or killed program.
			"command":   ShellCommand(words...) + " || exit 2",
			"onFailure": "block",
			"timeout":   int((wait + time.Minute).Seconds()),
		}},
	}}
	settings := map[string]any{"hooks": map[string]any{"PreToolUse": matchers, "PostToolUse": matchers, "PostToolUseFailure": matchers}}
	text, err := json.Marshal(settings, json.Deterministic(true), jsontext.WithIndent("  "))
	return string(text), err
}

// ShellCommand joins words so that a POSIX shell reads each back as it is.
func ShellCommand(words ...string) string {
	bare := regexp.MustCompile(`^[\w@%+:,./-][\w@%+:,./=-]*$`)
	quoted := make([]string, len(words))
	for i, word := range words {
		// A first word with "=" would be an assignment.
		if quoted[i] = word; !bare.MatchString(word) || i == 0 && strings.Contains(word, "=") {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
