//go:build interop

package agents

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/countersign-desk/countersign/internal/test/testkit"
)

func TestJavaScript(t *testing.T) {
	t.Parallel()
	dir := installJS(t)
	for _, name := range []string{"langchain_agent", "langgraph_agent", "openai_agent"} {
		t.Run(name, func(t *testing.T) {
			testFramework(t, nodeProgram(dir, name))
			t.Run("an integer that the framework would round is refused", func(t *testing.T) {
				w := newShop(t, nodeProgram(dir, name), turn{call("a", "lookup", 9007199254740993, 0)})
				w.want("start", "may have rounded")
				w.wantRan()
			})
		})
	}
	t.Run("reuse and edit", func(t *testing.T) { testLangChain(t, nodeProgram(dir, "langchain_agent")) })
	t.Run("tool node", func(t *testing.T) { testToolNode(t, nodeProgram(dir, "langgraph_agent")) })
	t.Run("own approval", func(t *testing.T) { testOwnApproval(t, nodeProgram(dir, "openai_agent")) })
	t.Run("agent as a tool", func(t *testing.T) { testAgentAsTool(t, nodeProgram(dir, "openai_agent")) })
	t.Run("namespace", func(t *testing.T) { testNamespace(t, nodeProgram(dir, "openai_agent")) })
	for _, name := range []string{"langchain_agent", "langgraph_agent"} {
		t.Run("command in "+name, func(t *testing.T) { testCommand(t, nodeProgram(dir, name)) })
		t.Run("exception in "+name, func(t *testing.T) { testException(t, nodeProgram(dir, name)) })
	}
	t.Run("proxy", func(t *testing.T) { testProxy(t, nodeProgram(dir, "plain")) })
	t.Run("plain", func(t *testing.T) { testRestart(t, nodeProgram(dir, "plain")) })
	t.Run("mcp", func(t *testing.T) { testMCP(t, dir) })
}

// conda-forge's builds of the two frameworks cannot share an environment.
func TestPythonLangChain(t *testing.T) {
	t.Parallel()
	python := installPython(t, "langchain", "langchain=1.2.13", "langgraph=1.1.3")
	for _, name := range []string{"langchain_agent", "langgraph_agent"} {
		t.Run(name, func(t *testing.T) { testPythonFramework(t, python(name)) })
		t.Run("command in "+name, func(t *testing.T) { testCommand(t, python(name)) })
	}
	t.Run("reuse and edit", func(t *testing.T) { testLangChain(t, python("langchain_agent")) })
	t.Run("tool node", func(t *testing.T) { testToolNode(t, python("langgraph_agent")) })
	t.Run("plain", func(t *testing.T) { testRestart(t, python("plain")) })
	t.Run("proxy", func(t *testing.T) { testProxy(t, python("plain")) })
}

func TestPythonOpenAIAgents(t *testing.T) {
	t.Parallel()
	p := installPython(t, "openai_agents", "openai-agents=0.10.5")("openai_agent")
	testPythonFramework(t, p)
	t.Run("own approval", func(t *testing.T) { testOwnApproval(t, p) })
	t.Run("agent as a tool", func(t *testing.T) { testAgentAsTool(t, p) })
}

func testPythonFramework(t *testing.T, p program) {
	testFramework(t, p)
	t.Run("a large integer keeps its digits", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "refund", 9007199254740993, 5)})
		w.want("start", "paused")
		w.approve(w.request(1, 9007199254740993))
		w.want("resume", "done")
		w.wantRan("refund 9007199254740993 5")
	})
}

func testFramework(t *testing.T, p program) {
	t.Run("of parallel calls only the permitted ones run, once", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "refund", 701, 20), call("b", "refund", 702, 30), call("c", "lookup", 703, 0), call("d", "refund", 704, 5000)})
		w.want("start", "paused")
		approved, rejected := w.request(2, 701), w.request(2, 702)
		w.agent.Get("/v1/requests/" + approved + "/evidence").WantWords("Please refund my two orders.")
		w.approve(approved)
		w.SignIn("reviewer").Reject(rejected, "That order was never paid.").Want(http.StatusSeeOther)
		w.want("resume", "refund of 701 done", "rejected by a reviewer: That order was never paid.", "lookup of 703 done", "Refunds end at 1000")
		w.wantRan("lookup 703 0", "refund 701 20")
		w.Agent("auditor", "read").Get("/v1/records?hook_type=POST_TOOL_RESPONSE&tool=refund").WantWords("act_")

		// A second process resumes the same saved run.
		w.want("resume", "already used this approval")
		if ran := w.ran(); slices.Index(ran, "refund 701 20") != len(ran)-1 {
			t.Errorf("ran %q", ran)
		}
		w.AwaitPending(0)
	})

	t.Run("the model hears the reviewer's words", func(t *testing.T) { testReviewersWords(t, p) })

	t.Run("a resumed run waits through a restart", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "refund", 701, 20)})
		w.want("start", "paused")
		resumed := testkit.Spawn(t, p.command(t, w.dir, w.agent, "resume"))
		w.RestartAfterKnock()
		w.approve(w.request(1, 701))
		resumed.Await("(refund of 701 done)")
		w.wantRan("refund 701 20")
	})

	t.Run("the model hears of an expiry", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "refund", 701, 20)})
		w.want("start", "paused")
		w.Advance(31 * time.Minute)
		w.want("resume", "the request expired")
		w.wantRan()
	})

	t.Run("a later run with the same call id needs its own approval", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "refund", 701, 20)})
		w.want("start", "paused")
		w.approve(w.request(1, 701))
		w.want("resume", "done")
		testkit.Check(t, os.Remove(filepath.Join(w.dir, "saved")))
		w.want("start", "paused")
		w.wantRan("refund 701 20")
	})

	t.Run("nothing runs with a bad key", func(t *testing.T) {
		w := newShop(t, p, turn{call("a", "lookup", 701, 0)})
		w.agent = w.WithKey("unknown")
		w.want("start", "permission could not be checked")
		w.wantRan()
	})
}

// testLangChain covers what only createAgent allows: a call id that repeats within a run, and edits.
func testLangChain(t *testing.T, p program) {
	again := turn{call("a", "refund", 701, 20)}
	w := newShop(t, p, again, again)
	w.want("start", "paused")
	first := w.request(1, 701)
	w.SignIn("reviewer").ApproveEdited(first, "/amount", "5").Want(http.StatusSeeOther)
	w.want("resume", "paused")
	w.SignIn("reviewer").Reject(w.request(1, 701), "Once is enough.").Want(http.StatusSeeOther)
	w.want("resume", "changed the arguments", "Once is enough")
	w.wantRan("refund 701 5")
}

// testOwnApproval has a tool that wants the application's approval, which is no substitute for the gate's.
func testOwnApproval(t *testing.T, p program) {
	w := newShop(t, p, turn{call("a", "close", 701, 0)})
	process := testkit.Spawn(t, p.command(t, w.dir, w.agent, "start"))
	w.SignIn("reviewer").Reject(w.request(1, 701), "Leave it open.").Want(http.StatusSeeOther)
	process.Await(`(?s)(the application approves close.*Leave it open)`)
	w.wantRan()
}

func testRestart(t *testing.T, p program) {
	w := newShop(t, p)
	process := testkit.Spawn(t, p.command(t, w.dir, w.agent, "start"))
	request := w.request(1, 9007199254740993)
	w.RestartAfterKnock()
	w.approve(request)
	process.Await("(refund of 9007199254740993 done)")
	w.wantRan("refund 9007199254740993 20")
}

// testToolNode has policy tighten while a turn is paused.
func testToolNode(t *testing.T, p program) {
	w := newShop(t, p, turn{call("a", "refund", 701, 20), call("b", "lookup", 702, 0)})
	w.want("start", "paused")
	w.approve(w.request(1, 701))
	w.Publish("default: require_approval")
	w.want("resume", "paused")
	w.wantRan()
	w.SignIn("reviewer").Decide(w.request(1, 702), "question", "comment", "Why?").Want(http.StatusSeeOther)
	w.want("resume", "refund of 701 done", "a reviewer has a question: Why?")
	w.wantRan("refund 701 20")
}
