package agent

import (
	"os"
	"strings"
	"testing"
)

func TestEveryExampleIsShortDocumentedAndRun(t *testing.T) {
	t.Parallel()
	const programs = "../test/interop/agents/testdata/"
	runBy := map[string]string{
		"langchain JavaScript":     programs + "js/langchain_agent.ts",
		"langchain Python":         programs + "python/langchain_agent.py",
		"langgraph JavaScript":     programs + "js/langgraph_agent.ts",
		"langgraph Python":         programs + "python/langgraph_agent.py",
		"openai-agents JavaScript": programs + "js/openai_agent.ts",
		"openai-agents Python":     programs + "python/openai_agent.py",
		"code JavaScript":          programs + "js/plain.ts",
		"code Python":              programs + "python/plain.py",
		"code Go":                  "../test/e2e/agents_client_test.go",
	}
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	docs := read("../../docs/hooks.md") + read("../../docs/mcp.md") + read("../../docs/clients.md")
	for _, integration := range Integrations {
		for _, example := range integration.Examples {
			name := integration.ID + " " + example.Language
			if !strings.Contains(docs, example.Code) || !strings.Contains(docs, example.Install) || strings.Count(example.Code, "\n") >= 10 {
				t.Errorf("%s is not in the docs, or is longer than ten lines", name)
			}
			if example.Language == "Shell" || example.Language == "JSON" {
				continue // the commands have end-to-end tests
			}
			program := read(runBy[name])
			for line := range strings.Lines(example.Code) {
				line = strings.TrimSpace(line)
				if !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "#") && !strings.Contains(program, line) {
					t.Errorf("%s: %s does not run the line %s", name, runBy[name], line)
				}
			}
		}
	}
}
