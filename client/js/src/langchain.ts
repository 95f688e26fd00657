// LangGraph runs an interrupted step again from its start. Each ask is tied to its step, so
// the second time it finds the same request, and the decision comes from the server alone:
// nothing that is passed to resume can approve a call.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { type BaseMessageLike, coerceMessageLikeToMessage } from "@langchain/core/messages";
import {
  Command,
  getConfig,
  interrupt,
  isCommand,
  isGraphBubbleUp,
  type LangGraphRunnableConfig,
} from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { type AgentMiddleware, AIMessage, type BaseMessage, createMiddleware, ToolMessage } from "langchain";
import { Client, type Permit, toolCall } from "./client.js";
import { conversation } from "./conversation.js";
import { recordable, stringify } from "./json.js";
import { Refusal } from "./refusal.js";
import type { Answer, ApprovalRequest, Session, ToolResult } from "./wire.js";

type ToolCall = NonNullable<AIMessage["tool_calls"]>[number];
type ToolOutput = ToolMessage | Command;

export interface Options {
  client?: Client;
  /** False waits inside the call, for a graph without a checkpointer. */
  pause?: boolean;
}

/** Puts every tool of a `createAgent` agent behind the gate. List it last, so that it sees the final arguments. */
export function countersignMiddleware(options: Options = {}): AgentMiddleware {
  const gate = new Gate(options);
  return createMiddleware({
    name: "Countersign",
    wrapToolCall: (request, handler) =>
      gate.run(request.toolCall, request.state.messages, async (call) => handler({ ...request, toolCall: call })),
  });
}

/** A LangGraph ToolNode whose tools are behind the gate. */
export class CountersignToolNode extends ToolNode {
  readonly #gate: Gate;
  readonly #answers = new AsyncLocalStorage<Map<ToolCall, Answer | Refusal | undefined>>();

  constructor(tools: ConstructorParameters<typeof ToolNode>[0], options: Options = {}) {
    super(tools);
    this.#gate = new Gate(options);
  }

  // Nothing runs until every call is decided, or what ran before the pause would run again after it.
  protected override async run(state: unknown, config: LangGraphRunnableConfig): Promise<unknown> {
    const messages = messagesOf(state);
    // ToolNode skips a call whose id has been answered, so no reviewer should spend time on it.
    const answered = new Set<unknown>(messages.filter(ToolMessage.isInstance).map((message) => message.tool_call_id));
    const calls = messages.findLast(AIMessage.isInstance)?.tool_calls?.filter(({ id }) => !answered.has(id)) ?? [];
    const answers = await this.#gate.hold(calls, messages);
    return this.#answers.run(new Map(calls.map((call, i) => [call, answers[i]])), () => super.run(state, config));
  }

  protected override runTool(call: ToolCall, config: LangGraphRunnableConfig, state: unknown): Promise<ToolOutput> {
    const answer = this.#answers.getStore()?.get(call);
    return this.#gate.run(call, messagesOf(state), (permitted) => super.runTool(permitted, config, state), answer);
  }
}

interface Paused {
  getState(config: LangGraphRunnableConfig): Promise<{ tasks: readonly { interrupts: { value?: unknown }[] }[] }>;
}

/** Waits until the requests of a paused thread have ended. Then continue with `invoke(null, config)`. */
export async function waitForDecisions(
  agent: Paused | { graph: Paused },
  config: LangGraphRunnableConfig,
  client = new Client(),
): Promise<ApprovalRequest[]> {
  const { tasks } = await ("graph" in agent ? agent.graph : agent).getState(config);
  const requests = tasks
    .flatMap(({ interrupts }) => interrupts)
    .flatMap(({ value }) => (value as { countersign?: ApprovalRequest[] } | undefined)?.countersign ?? []);
  return Promise.all(requests.map((request) => client.wait(request)));
}

class Gate {
  readonly #client: Client;
  readonly #pause: boolean;

  constructor({ client = new Client(), pause = true }: Options) {
    this.#client = client;
    this.#pause = pause;
  }

  /** Asks about each call, and interrupts the graph while a reviewer is still needed. */
  async hold(calls: ToolCall[], messages: BaseMessage[]): Promise<(Answer | Refusal)[]> {
    for (;;) {
      const answers = await Promise.all(
        calls.map((call) => this.#ask(call, messages).catch((error) => Refusal.from(error))),
      );
      const pending = answers.flatMap((answer) => (answer.request?.status === "pending" ? answer.request : []));
      if (!this.#pause || pending.length === 0) return answers;
      interrupt({ countersign: pending });
    }
  }

  async run(
    call: ToolCall,
    messages: BaseMessage[],
    handler: (call: ToolCall) => Promise<ToolOutput>,
    held?: Answer | Refusal,
  ): Promise<ToolOutput> {
    const reply = (content: string, status: "success" | "error"): ToolMessage =>
      new ToolMessage({ content, status, name: call.name, tool_call_id: call.id ?? "" });
    const answer = held ?? (await this.hold([call], messages))[0];
    if (answer instanceof Refusal) return reply(answer.message, "error");

    let notice: string | undefined;
    let original: ToolOutput | undefined;
    const tool = async (args: ToolCall["args"]): Promise<ToolOutput> => {
      original = await handler({ ...call, args }).catch((error: unknown) => {
        // LangChain tells the model of a tool's exception, but ends the run on one that leaves a middleware.
        if (isGraphBubbleUp(error) || signal?.aborted) throw error;
        return reply(`${error}\n Please fix your mistakes.`, "error");
      });
      return original;
    };
    const { signal } = getConfig();
    let released: unknown;
    try {
      const onPermit = (permit: Permit): void => {
        notice = permit.notice;
      };
      const options = { answer, describe, signal, onPermit };
      released = await this.#client.run(sessionOf(messages), call.name, call.args, tool, options);
    } catch (error) {
      if (error instanceof Refusal) return reply(notice ? `${error.message}\n\n${notice}` : error.message, "error");
      throw error;
    }
    let output = original as ToolOutput;
    if (released !== output) {
      const text = typeof released === "string" ? released : stringify(released);
      output = isCommand(output) ? withUpdate(output, released) : reply(text, output.status ?? "success");
    }
    if (notice) addText(output, notice);
    return output;
  }

  async #ask(call: ToolCall, messages: BaseMessage[]): Promise<Answer> {
    // Models reuse call ids. The namespace is new at each step, and the same when a step is resumed.
    const step = `${getConfig().configurable?.checkpoint_ns || randomUUID()} ${call.id}`;
    const answer = await this.#client.ask(toolCall(sessionOf(messages), call.name, call.args), step);
    return answer.request ? { ...answer, request: await this.#client.wait(answer.request, 0) } : answer;
  }
}

function sessionOf(messages: BaseMessage[]): Session {
  const { thread_id, requested_by } = getConfig().configurable ?? {};
  if (thread_id === undefined) throw new Error("the run has no configurable.thread_id to name its session");
  const roles: Record<string, string> = { human: "user", ai: "assistant" };
  const evidence = conversation(messages.map(({ type, content }) => ({ role: roles[type] ?? type, content })));
  return { session_id: String(thread_id), requested_by, evidence, accepts_edits: true };
}

function messagesOf(state: unknown): BaseMessage[] {
  return Array.isArray(state) ? state : ((state as { messages?: BaseMessage[] }).messages ?? []);
}

function describe(output: ToolOutput): ToolResult {
  if (isCommand(output)) return { response: output.update };
  return { response: output.content, error: output.status === "error" ? "The tool reported an error." : undefined };
}

/** The command with what policy left of its update. What it did not touch keeps its own type. */
function withUpdate({ graph, goto, resume, update }: Command, released: unknown): Command {
  const entries = (from: unknown): [string, unknown][] => (Array.isArray(from) ? from : Object.entries(from ?? {}));
  const before = new Map(entries(update));
  const after = entries(released instanceof Object ? released : {}).map(([key, value]): [string, unknown] => {
    if (isDeepStrictEqual(value, recordable(before.get(key)))) return [key, before.get(key)];
    return [key, key === "messages" ? ([value].flat() as BaseMessageLike[]).map(coerceMessageLikeToMessage) : value];
  });
  return new Command({ graph, goto, resume, update: Object.fromEntries(after) });
}

function addText(output: ToolOutput, text: string): void {
  const messages: unknown[] = isCommand(output) ? [messagesOf(output.update ?? {})].flat() : [output];
  const message = messages.findLast(ToolMessage.isInstance);
  if (!message) return;
  const { content } = message;
  message.content = typeof content === "string" ? `${content}\n\n${text}` : [...content, { type: "text", text }];
}
