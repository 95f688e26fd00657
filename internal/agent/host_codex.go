package agent

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/countersign-desk/countersign/client"
)

var codex = Host{
	Name:         "codex",
	Title:        "Codex",
	AfterInstall: "Codex skips new hooks until you trust them: start `codex`, and trust these when it asks, or under /hooks.",
	stages: map[string]stage{
		"PreToolUse": beforeCall, "PostToolUse": afterCall, "SessionStart": sessionStart, "Interrupt": interrupt,
	},
	settingsFile: func(home string) string {
		return filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(home, ".codex")), "hooks.json")
	},
	handler: blockingHandler,
	// The event's own folder is the command's, which the model chooses.
	project: func(event hookEvent) string { return codexOpening(event).Folder },
	prompts: never,
	turn:    codexTurn,
	forkedFrom: func(event hookEvent) []string {
		if parent := codexOpening(event).ForkedFrom; parent != "" {
			return []string{parent}
		}
		return nil
	},
	toolOf:      doubleUnderscored,
	result:      toolResponse,
	callReply:   codexCallReply,
	resultReply: func(event hookEvent, ruling resultRuling) hookReply { return replyInWords(event, ruling, "block") },
}

// codexCallReply allows only together with new input: Codex takes a bare "allow" for a broken hook.
func codexCallReply(event hookEvent, ruling callRuling) hookReply {
	switch {
	case ruling.refusal != "":
		return replyWith(event, hookOutput{Permission: "deny", Reason: ruling.refusal})
	case ruling.input != nil:
		return replyWith(event, hookOutput{Permission: "allow", UpdatedInput: ruling.input, Context: ruling.notice})
	}
	return replyWith(event, hookOutput{Context: ruling.notice})
}

type codexSession struct {
	Folder     string `json:"cwd"`
	ForkedFrom string `json:"forked_from_id"`
}

// codexOpening reads the first line of the transcript, which describes the session.
func codexOpening(event hookEvent) codexSession {
	var entry struct {
		Payload codexSession `json:"payload"`
	}
	hasLine(event.Transcript, func(line []byte) bool {
		_ = json.Unmarshal(line, &entry) // then nothing is known
		return len(bytes.TrimSpace(line)) > 0
	})
	return entry.Payload
}

func codexTurn(line []byte) client.Turn {
	var entry struct {
		Payload struct {
			Type string `json:"type"`
			Item struct {
				Type    string         `json:"type"`
				Content jsontext.Value `json:"content"`
			} `json:"item"`
		} `json:"payload"`
	}
	if json.Unmarshal(line, &entry) != nil || entry.Payload.Type != "item_completed" {
		return client.Turn{}
	}
	switch item := entry.Payload.Item; item.Type {
	case "UserMessage":
		return client.Turn{Role: "user", Text: contentText(item.Content)}
	case "AgentMessage":
		return client.Turn{Role: "assistant", Text: contentText(item.Content)}
	}
	return client.Turn{}
}
