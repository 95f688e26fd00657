package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"github.com/countersign-desk/countersign/internal/durable"
	"github.com/countersign-desk/countersign/internal/plain"
)

// Hosts without onFailure block on status 2 only, Gemini only with a reason, and none on a missing or killed program.
const failClosed = " || { echo 'The Countersign hook failed.' >&2; exit 2; }"

// interruptTimeout is short, since the user is waiting to type again.
const interruptTimeout = 3 * time.Second

// Installation is the settings that run `Program hook HOST` with Flags on every event that the hook answers.
type Installation struct {
	Host    *Host
	Program string
	Wait    time.Duration
	Flags   []string
}

// SettingsFile is where the user's own hooks are kept.
func (host *Host) SettingsFile() (string, error) {
	home, err := os.UserHomeDir()
	return host.settingsFile(home), err
}

// Install merges the settings into a file, which need not exist.
func (in Installation) Install(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	mode := fs.FileMode(0o644) // managed settings are read by every user
	if info, err := os.Stat(path); err == nil {
		mode = info.Mode().Perm()
	}
	settings, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if settings, err = in.Merge(settings); err != nil {
		return fmt.Errorf("%s is unchanged: %w", path, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil { //nolint:gosec // as for the file
		return err
	}
	if err := durable.Replace(path, settings); err != nil {
		return err
	}
	return os.Chmod(path, mode)
}

// patchStep is one operation of RFC 6902.
type patchStep struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitzero"`
}

// Merge returns settings with this hook in place of any earlier one of ours. All else stays, comments included.
func (in Installation) Merge(settings []byte) ([]byte, error) {
	settings, err := plain.Bytes(settings)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(settings)) == 0 {
		settings = []byte("{}")
	}
	document, err := hujson.Parse(settings)
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	if !document.IsStandard() && !in.Host.takesComments {
		return nil, fmt.Errorf("it has a comment or a trailing comma, so %s may skip it, and the hook with it", in.Host.Title)
	}
	steps, err := in.steps(document.Clone())
	if err != nil {
		return nil, err
	}
	patch, err := json.Marshal(steps, json.Deterministic(true))
	if err = errors.Join(err, document.Patch(patch)); err != nil {
		return nil, err
	}
	if !document.IsStandard() {
		return document.Pack(), nil
	}
	merged := jsontext.Value(document.Pack())
	err = merged.Indent(jsontext.WithIndent("  "))
	return append(merged, '\n'), err
}

func (in Installation) steps(document hujson.Value) (steps []patchStep, _ error) {
	var present struct {
		Hooks    map[string]jsontext.Value `json:"hooks"`
		Disabled bool                      `json:"disableAllHooks"`
		Gemini   struct {
			Enabled *bool `json:"enabled"`
		} `json:"hooksConfig"`
	}
	document.Standardize()
	if err := json.Unmarshal(document.Pack(), &present); err != nil {
		return nil, fmt.Errorf("it is not a settings file: %w", err)
	}
	if enabled := present.Gemini.Enabled; present.Disabled || (enabled != nil && !*enabled) {
		return nil, errors.New("it turns all hooks off: remove disableAllHooks, or hooksConfig.enabled")
	}
	if present.Hooks == nil {
		steps = append(steps, patchStep{"add", "/hooks", map[string]any{}})
	}
	for _, event := range slices.Sorted(maps.Keys(in.Host.stages)) {
		var groups []hookGroup
		if listed := present.Hooks[event]; listed != nil {
			if err := json.Unmarshal(listed, &groups); err != nil {
				return nil, fmt.Errorf("hooks.%s is not a list of hooks: %w", event, err)
			}
		}
		if groups == nil {
			steps = append(steps, patchStep{"add", "/hooks/" + event, []any{}})
		}
		steps = append(steps, in.removeOurs("/hooks/"+event, groups)...)
		steps = append(steps, patchStep{"add", "/hooks/" + event + "/-", in.group(in.Host.stages[event])})
	}
	return steps, nil
}

type hookGroup struct {
	Hooks []struct {
		Command string `json:"command"`
	} `json:"hooks"`
}

// removeOurs works from the end, so that no step moves what a later one names.
func (in Installation) removeOurs(path string, groups []hookGroup) (steps []patchStep) {
	name := regexp.QuoteMeta(filepath.Base(in.Program))
	ours := regexp.MustCompile(`(countersign[^/ ]*|` + name + `)['"]? hook ` + in.Host.Name + `( |$)`)
	for g, group := range slices.Backward(groups) {
		left := len(group.Hooks)
		for h, hook := range slices.Backward(group.Hooks) {
			if !ours.MatchString(hook.Command) {
				continue
			}
			steps = append(steps, patchStep{Op: "remove", Path: fmt.Sprintf("%s/%d/hooks/%d", path, g, h)})
			if left--; left == 0 {
				steps = append(steps, patchStep{Op: "remove", Path: fmt.Sprintf("%s/%d", path, g)})
			}
		}
	}
	return steps
}

func (in Installation) group(at stage) map[string]any {
	command := ShellCommand(append([]string{in.Program, "hook", in.Host.Name, "--wait", in.Wait.String()}, in.Flags...)...)
	handler := in.Host.handler(command+failClosed, in.Wait+time.Minute)
	group := map[string]any{"hooks": []any{handler}}
	switch at {
	case beforeCall, beforeInline, afterCall, afterFailure:
		group["matcher"] = "*"
	case sessionStart:
		group["matcher"] = "fork"
	case interrupt: // nothing is left to block
		group["hooks"] = []any{map[string]any{"type": "command", "command": command, "timeout": int(interruptTimeout.Seconds())}}
	}
	return group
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
