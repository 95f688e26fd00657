import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { ChatResult } from "@langchain/core/outputs";
import { Command, MemorySaver } from "@langchain/langgraph";
import { AIMessage, type BaseMessage, ToolMessage, tool } from "langchain";
import { callsAfter, parameters, perform, prompt, toolNames } from "./script.js";

/** Makes the scripted calls, and then repeats every tool result that it was given. */
class ScriptedModel extends BaseChatModel {
  _llmType(): string {
    return "scripted";
  }

  override bindTools(): this {
    return this;
  }

  async _generate(history: BaseMessage[]): Promise<ChatResult> {
    const results = history.filter(({ type }) => type === "tool").map(({ text }) => text);
    const tool_calls = callsAfter(results.length).map((call) => ({ id: call.id, name: call.name, args: JSON.parse(call.arguments) }));
    const content = tool_calls.length ? "I will see to it." : results.join("\n");
    return { generations: [{ text: content, message: new AIMessage({ content, tool_calls }) }] };
  }
}

export const model = new ScriptedModel({});
/** Changes the state: beside its result, it adds a message of its own. */
const note = tool(
  ({ order }, { toolCall }) => {
    const result = new ToolMessage({ content: `noted ACCT${order}`, tool_call_id: toolCall?.id ?? "" });
    return new Command({ update: { messages: [result, { role: "user", content: "the state was updated" }] } });
  },
  { name: "note", description: "note", schema: parameters },
);
export const tools = [note, ...toolNames.map((name) => tool((args) => perform(name, args), { name, description: name, schema: parameters }))];
export const messages = [{ role: "user", content: prompt }];
export const checkpointer = new MemorySaver();
if (existsSync("saved")) Object.assign(checkpointer, deserialize(readFileSync("saved")));

export function finish(result: { messages: BaseMessage[]; __interrupt__?: unknown }): void {
  if (result.__interrupt__) writeFileSync("saved", serialize({ storage: checkpointer.storage, writes: checkpointer.writes }));
  console.log(result.__interrupt__ ? "paused" : result.messages.map(({ text }) => text).join("\n"));
}
