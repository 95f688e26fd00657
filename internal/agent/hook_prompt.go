package agent

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

// Two things reach Claude Code's model as part of a prompt, with no tool event:
// a file that the prompt names as @path, and the report of work in the background.
// A prompt cannot be changed, so one that policy would redact is refused too.

// maxMentionBytes is more than Claude Code attaches of a file.
const maxMentionBytes = 4 << 20

// reportsLater are the tools that can answer at once, and report when they have finished.
var reportsLater = []string{"Agent", "Task", "Monitor", "Workflow"}

func (h Hook) beforePrompt(ctx context.Context, event hookEvent) hookReply {
	if strings.Contains(event.Prompt, "<task-notification>") {
		if err := h.release(ctx, event, h.backgroundResult(event)); err != nil {
			return hookReply{Decision: "block", Reason: err.Error()}
		}
		if strings.HasPrefix(event.Prompt, "<task-notification>") {
			return hookReply{}
		}
	}
	for _, path := range mentionedPaths(event) {
		if err := h.readMentioned(ctx, event, path); err != nil {
			return hookReply{Decision: "block", Reason: "@" + path + ": " + err.Error()}
		}
	}
	return hookReply{}
}

func (h Hook) backgroundResult(event hookEvent) client.ToolResult {
	result := client.ToolResult{ToolName: "TaskNotification", Response: looseJSON(event.Prompt)}
	_, rest, _ := strings.Cut(event.Prompt, "<tool-use-id>")
	event.ToolUseID, _, _ = strings.Cut(rest, "<")
	for _, event.ToolName = range reportsLater {
		if open := new(openCall); h.openCallNote(event).read(open) {
			result.ToolName, result.ActionID = event.ToolName, open.ActionID
		}
	}
	return result
}

// mentionedPaths returns the files and folders that exist among those that a prompt names.
func mentionedPaths(event hookEvent) (paths []string) {
	if !strings.Contains(event.Prompt, "@") {
		return nil
	}
	home, _ := os.UserHomeDir()
	// Claude Code drops what follows a name's last letter or digit, and a range such as #L1-9.
	mention := regexp.MustCompile(`(?:^|[\s\p{Z}\x{3000}-\x{303f}\x{ff00}-\x{ffef}])@(?:"([^"]+)"|(([^\s\p{Z}]*\w)?[^\s\p{Z}]*))`)
	for _, spellings := range mention.FindAllStringSubmatch(event.Prompt, -1) {
		for _, name := range spellings[1:] {
			name, _, _ = strings.Cut(name, "#")
			path := filepath.Join(event.Folder, name)
			if inHome, ok := strings.CutPrefix(name, "~/"); ok {
				path = filepath.Join(home, inHome)
			} else if filepath.IsAbs(name) {
				path = name
			}
			if _, err := os.Stat(path); name != "" && err == nil && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// readMentioned puts the path to the gate as the call of Read that it stands for.
func (h Hook) readMentioned(ctx context.Context, event hookEvent, path string) error {
	event.ToolName, event.ToolInput = "Read", looseJSON(map[string]string{"file_path": path})
	_, actionID, err := h.authorize(ctx, event)
	if err != nil {
		return err
	}
	var content []byte
	if file, _ := openRegular(path); file != nil {
		defer file.Close()
		if content, err = io.ReadAll(io.LimitReader(file, maxMentionBytes)); err != nil {
			return err
		}
	}
	if slices.Contains(content[:min(len(content), 512)], 0) {
		content = nil // an image, say
	}
	response := map[string]any{"type": "text", "file": map[string]string{"filePath": path, "content": string(content)}}
	return h.release(ctx, event, client.ToolResult{ToolName: event.ToolName, ActionID: actionID, Response: looseJSON(response)})
}

// release reports a result, and returns why the model may not see it as it is.
func (h Hook) release(ctx context.Context, event hookEvent, result client.ToolResult) error {
	gate, call, err := h.open(event)
	if err != nil {
		return err
	}
	_, changed, err := gate.Report(ctx, call, result)
	if changed {
		return &client.Refusal{Outcome: client.Blocked, Reason: "policy redacts part of it, and a prompt cannot be changed", Ran: true}
	}
	return err
}

// looseJSON encodes strings, or maps of them, and replaces what is not UTF-8.
func looseJSON(value any) []byte {
	text, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // cannot fail for those
	return text
}
