//go:build interop

// Package agents runs real agent frameworks and MCP programs against the real
// server, with the clients installed from the archives that we ship.
package agents

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/countersign-desk/countersign/internal/test/interop/peers"
	"github.com/countersign-desk/countersign/internal/test/testkit"
)

const clientFolder = "../../../../client"

// program is a command line to which a test adds arguments.
type program []string

func (p program) command(t *testing.T, dir string, agent *testkit.Caller, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), p[0], append(p[1:len(p):len(p)], args...)...)
	// The frameworks must not send traces anywhere, whatever the developer has set.
	cmd.Env = append(append(os.Environ(), agent.Env()...), "LANGSMITH_TRACING=false", "LANGCHAIN_TRACING_V2=false")
	cmd.Dir = dir
	return cmd
}

func mustRun(t *testing.T, dir string, argv ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", argv, err, out)
	}
}

// installJS installs the packed client beside the frameworks, and compiles the
// programs in testdata/js against its published types. It returns their folder.
func installJS(t *testing.T) string {
	t.Helper()
	frameworks := peers.NPM(t,
		"langchain@1.6.7", "@langchain/core@1.5.1", "@langchain/langgraph@1.7.5", "@openai/agents@0.20.0", "zod@4.6.7",
		"@modelcontextprotocol/sdk@1.32.3", "@modelcontextprotocol/server-filesystem@2026.8.31",
		"@modelcontextprotocol/server-everything@2026.8.31", "typescript@7.1.2", "@types/node@20.19.43")
	dir := filepath.Dir(peers.Script(t, frameworks, filepath.Join(clientFolder, "js/.npmrc")))
	testkit.Check(t, os.CopyFS(dir, os.DirFS("testdata/js")))
	mustRun(t, filepath.Join(clientFolder, "js"), "npm", "pack", "--pack-destination", dir)
	mustRun(t, dir, "npm", "install", "--offline", "--no-audit", "./countersign-desk-client-0.1.0.tgz")
	mustRun(t, dir, filepath.Join(frameworks, "node_modules/.bin/tsc"))
	return dir
}

func nodeProgram(dir, name string) program { return program{"node", filepath.Join(dir, name+".js")} }

// installPython installs the client's wheel beside the frameworks, and checks the
// types of adapter against them. It returns the program of a name in testdata/python.
func installPython(t *testing.T, adapter string, frameworks ...string) func(name string) program {
	t.Helper()
	prefix := peers.Conda(t, append(frameworks, "python=3.12", "mypy=1.20.0", "pip", "setuptools")...)
	python, source, dir := filepath.Join(prefix, "bin/python"), t.TempDir(), t.TempDir()
	testkit.Check(t, os.CopyFS(source, os.DirFS(filepath.Join(clientFolder, "python"))))
	testkit.Check(t, os.CopyFS(dir, os.DirFS("testdata/python")))
	mustRun(t, source, python, "-m", "mypy", "--cache-dir", filepath.Join(prefix, "mypy-cache"), "-m", "countersign."+adapter)
	mustRun(t, source, python, "-m", "pip", "wheel", "--no-index", "--no-build-isolation", ".")
	mustRun(t, source, python, "-m", "pip", "install", "--no-index", "--target", dir, "./countersign_client-0.1.0-py3-none-any.whl")
	return func(name string) program { return program{python, filepath.Join(dir, name+".py")} }
}
