package policy

import (
	"embed"
	"fmt"
	"slices"
	"strings"
)

//go:embed starters/*.yaml
var starterFiles embed.FS

// Starters names the commented policies that a new installation can start from.
var Starters = []string{"generic", "claude-code", "codex", "gemini"}

// Starter returns one of Starters.
func Starter(kind string) ([]byte, error) {
	if !slices.Contains(Starters, kind) {
		return nil, fmt.Errorf("there is no starter policy %.64q; use one of %s", kind, strings.Join(Starters, ", "))
	}
	if kind != "generic" {
		kind = "coding" // one policy serves a team whose members use different agents
	}
	return starterFiles.ReadFile("starters/" + kind + ".yaml")
}
