package agent

// Integration is one way to connect an agent, as the "Connect an agent" page and
// the docs show it. A test holds each example to the docs and to the program that runs it.
type Integration struct {
	ID, Name string
	About    string // with code between backticks
	Examples []Example
}

// Example is a piece to paste.
type Example struct {
	Language string
	Install  string // a shell command, if one is needed first
	Code     string
}

const (
	installJS     = "npm install ./countersign-desk-client-0.1.0.tgz"
	installPython = "pip install ./countersign_client-0.1.0-py3-none-any.whl"
)

// Integrations is in the order of the page.
var Integrations = []Integration{
	{"claude-code", "Claude Code", "This adds the hook to `~/.claude/settings.json`. For a policy that lets ordinary work pass, publish what `countersign policy init claude-code` prints.", []Example{
		{"Shell", "", `countersign hook claude-code --install`},
	}},
	{"codex", "Codex", "This adds the hook to `~/.codex/hooks.json`. Codex runs it once you have trusted it, under `/hooks`.", []Example{
		{"Shell", "", `countersign hook codex --install`},
	}},
	{"gemini", "Gemini CLI", "This adds the hook to `~/.gemini/settings.json`.", []Example{
		{"Shell", "", `countersign hook gemini --install`},
	}},
	{"mcp", "MCP server", "In your MCP client's settings, put the proxy in front of the server's command, or give it the server's URL.", []Example{
		{"JSON", "", `{"mcpServers": {"files": {
  "command": "countersign",
  "args": ["mcp", "--", "npx", "@modelcontextprotocol/server-filesystem", "/home/me/work"],
  "env": {"COUNTERSIGN_URL": "http://127.0.0.1:8080", "COUNTERSIGN_API_KEY": "paste-the-key-here"}
}}}`},
		{"Shell", "", `countersign mcp --upstream https://mcp.example.com/mcp`},
	}},
	{"langchain", "LangChain", "One middleware guards every tool. The run pauses with an interrupt, so the agent needs a checkpointer.", []Example{
		{"JavaScript", installJS, `import { countersignMiddleware, waitForDecisions } from "@countersign-desk/client/langchain";

const agent = createAgent({ model, tools, checkpointer, middleware: [countersignMiddleware()] });
const config = { configurable: { thread_id: "s-41", requested_by: "maker@example.com" } };
result = await agent.invoke({ messages }, config);
// If result.__interrupt__ is set, continue later, in any process:
await waitForDecisions(agent, config);
result = await agent.invoke(null, config);`},
		{"Python", installPython, `from countersign.langchain import CountersignMiddleware, wait_for_decisions

agent = create_agent(model, tools, checkpointer=checkpointer, middleware=[CountersignMiddleware()])
config = RunnableConfig(configurable={"thread_id": "s-41", "requested_by": "maker@example.com"})
result = agent.invoke({"messages": messages}, config)
# If result has "__interrupt__", continue later, in any process:
wait_for_decisions(agent, config)
result = agent.invoke(None, config)`},
	}},
	{"langgraph", "LangGraph", "Use this node in place of ToolNode. The graph pauses and continues as a LangChain agent does.", []Example{
		{"JavaScript", installJS, `import { CountersignToolNode } from "@countersign-desk/client/langchain";

builder.addNode("tools", new CountersignToolNode(tools));`},
		{"Python", installPython, `from countersign.langchain import countersign_tool_node

builder.add_node("tools", countersign_tool_node(tools))`},
	}},
	{"openai-agents", "OpenAI Agents", "Guard the tools and start the agent with this run. A paused run is one string.", []Example{
		{"JavaScript", installJS, `import { guard, resume, run } from "@countersign-desk/client/openai-agents";

const agent = new Agent({ name: "support", model, tools: guard(tools) });
progress = await run(agent, prompt, { session_id: "s-41", requested_by: "maker@example.com" });
// If progress.paused is set, store it. Continue later, in any process:
progress = await resume(agent, paused);`},
		{"Python", installPython, `from countersign.openai_agents import guard, resume, run

agent = Agent(name="support", model=model, tools=guard(tools))
progress = await run(agent, prompt, {"session_id": "s-41", "requested_by": "maker@example.com"})
# If progress.paused is set, store it. Continue later, in any process:
progress = await resume(agent, paused)`},
	}},
	{"code", "Your own code", "One call asks, waits, claims, runs your function and reports. Anything short of permission is a refusal that the model can read.", []Example{
		{"Go", "go get github.com/countersign-desk/countersign/client", `gate, err := client.FromEnv()
if err != nil {
	return "", err
}
return client.Run(ctx, gate, client.Call{SessionID: "s-41"}, "refund", args, refund)`},
		{"JavaScript", installJS, `import { Client } from "@countersign-desk/client";

const receipt = await new Client().run({ session_id: "s-41" }, "refund", args, refund);`},
		{"Python", installPython, `from countersign import Client

receipt = Client().run({"session_id": "s-41"}, "refund", args, refund)`},
		{"Shell", "", `curl -sS "$COUNTERSIGN_URL/v1/gate" -H "Authorization: Bearer $COUNTERSIGN_API_KEY" \
  -H 'Content-Type: application/json' \
  -d '{"session_id": "s-41", "input": {"tool_name": "refund", "arguments": {"amount": 20}}}'`},
	}},
}
