import { readFileSync, writeFileSync } from "node:fs";
import { guard, resume, run } from "@countersign-desk/client/openai-agents";
import { Agent, type AgentOutputItem, type Model, setTracingDisabled, tool, toolNamespace, Usage } from "@openai/agents";
import { callsAfter, parameters, perform, prompt, type ScriptedCall, starting, toolNames } from "./script.js";

setTracingDisabled(true);

/** Makes the scripted calls, and then repeats every tool result that it was given. */
const scripted = (script: (results: number) => ScriptedCall[]): Model => ({
  async getResponse({ input }) {
    const results = [input].flat().flatMap((item) => (typeof item === "object" && item.type === "function_call_result" ? item : []));
    const calls = script(results.length).map(({ id, ...call }): AgentOutputItem => ({ type: "function_call", callId: id, ...call }));
    const text = results.map(({ output }) => (output as { text: string }).text).join("\n");
    const reply: AgentOutputItem = { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] };
    return { usage: new Usage(), output: calls.length ? calls : [reply] };
  },
  getStreamedResponse() {
    throw new Error("the script does not stream");
  },
});
const model = scripted(callsAfter);
const tools = toolNames.map((name) => tool({ name, description: name, parameters, execute: (args) => perform(name, args) }));
tools.push(tool({ name: "close", description: "close", parameters, needsApproval: true, execute: (args) => perform("close", args) }));
const payslip = tool({ name: "lookup", description: "lookup", parameters, execute: (args) => perform("payslip", args) });
tools.push(...toolNamespace({ name: "payroll", description: "payroll", tools: [payslip] }));
const refundOnce = scripted((results) => (results ? [] : [{ id: "n", name: "refund", arguments: '{"order":900,"amount":9}' }]));
const clerk = new Agent({ name: "clerk", model: refundOnce, tools: guard(tools) });
tools.push(clerk.asTool({ toolName: "delegate", toolDescription: "delegate" }) as unknown as (typeof tools)[number]);

const agent = new Agent({ name: "support", model, tools: guard(tools) });
let progress: Awaited<ReturnType<typeof run<typeof agent>>>;
if (starting) {
  progress = await run(agent, prompt, { session_id: "s-41", requested_by: "maker@example.com" });
} else {
  const paused = readFileSync("saved", "utf8");
  progress = await resume(agent, paused);
}
for (const own of progress.paused ? [] : progress.result.interruptions) {
  console.log("the application approves", own.name);
  progress.result.state.approve(own);
  progress = await run(agent, progress.result.state, { session_id: "s-41" });
}
if (progress.paused) writeFileSync("saved", progress.paused);
console.log(progress.paused ? "paused" : progress.result.finalOutput);
