// A guarded tool always interrupts the run, which is the one place where the SDK shows a call's
// exact arguments and the conversation. Approving the interruption only lets the call reach its
// guard: the guard claims the approval, or gives the model the refusal.

import { AsyncLocalStorage } from "node:async_hooks";
import {
  type Agent,
  type AgentInputItem,
  type FunctionTool,
  type NonStreamRunOptions,
  Runner,
  type RunResult,
  RunState,
  type RunToolApprovalItem,
  type Tool,
} from "@openai/agents";
import { Client, type Permit, toolCall } from "./client.js";
import { conversation, type Turn } from "./conversation.js";
import { faithful, stringify } from "./json.js";
import { Refusal } from "./refusal.js";
import type { Answer, ApprovalRequest, Session, ToolResult } from "./wire.js";

// biome-ignore lint/suspicious/noExplicitAny: the SDK's own bound for "any agent"
type AnyAgent = Agent<any, any>;
type State<A extends AnyAgent> = RunState<unknown, A>;

export interface Options<A extends AnyAgent> extends NonStreamRunOptions<unknown, A> {
  client?: Client;
  runner?: Runner;
}

export interface Progress<A extends AnyAgent> {
  result: RunResult<unknown, A>;
  /** The requests that still wait for a reviewer. */
  requests: ApprovalRequest[];
  /** Set while there are any: store it, and pass it to `resume`. */
  paused?: string;
}

/** What a run must remember across a pause. */
interface Memory {
  session: Session;
  /** The gate's answers to the calls that have not run yet, by `keyOf`. */
  answers: Record<string, Answer>;
  /** The ids of calls whose tool asks the application for an approval of its own. */
  own: string[];
  /** The calls of agents as tools whose own run may have paused, by `keyOf`. A run saved without any has none. */
  nested?: Record<string, { name: string; permit: Permit; reported: boolean }>;
}

const current = new AsyncLocalStorage<Required<Memory> & { client: Client; refusals: Map<string, Refusal> }>();
const guards = new WeakSet<FunctionTool["invoke"]>();

/** Returns the tools behind the gate. Their agent must be started with `run` from this module. */
export function guard<C>(tools: Tool<C>[]): Tool<C>[] {
  return tools.map((tool) => {
    if (tool.type !== "function")
      throw new TypeError(`Countersign guards function tools, and ${tool.name} is a ${tool.type} tool`);
    if (guards.has(tool.invoke as FunctionTool["invoke"])) return tool;
    const inner = { ...tool };
    const invoke: typeof tool.invoke = (context, input, details) =>
      invokeGuarded(tool as FunctionTool, input, details, (permitted) => inner.invoke(context, permitted, details));
    const needsApproval: typeof tool.needsApproval = async (context, args, callId = "") => {
      if (await inner.needsApproval(context, args, callId)) current.getStore()?.own.push(callId);
      return true;
    };
    guards.add(invoke as FunctionTool["invoke"]);
    // The SDK finds the agent behind a tool by the tool's identity, so a copy could not be resumed.
    return Object.assign(isAgent(tool) ? tool : { ...tool }, { invoke, needsApproval });
  });
}

/** Whether `asTool` made it. */
function isAgent(tool: object): boolean {
  return "on" in tool;
}

/** A tool in a namespace reaches policy as `namespace.name`. */
function nameOf({ name, namespace }: { name: string; namespace?: string }): string {
  return namespace && namespace !== name ? `${namespace}.${name}` : name;
}

function namespaceOf(tool: object): string | undefined {
  const key = Object.getOwnPropertySymbols(tool).find(({ description }) => description === "functionToolNamespace");
  return key && (tool as Record<symbol, string>)[key];
}

/** Runs the agent until it ends or needs a reviewer. */
export function run<A extends AnyAgent>(
  agent: A,
  input: string | AgentInputItem[] | State<A>,
  session: Session,
  options: Options<A> = {},
): Promise<Progress<A>> {
  return advance(agent, input, { session, answers: {}, own: [] }, options);
}

/** Waits for the decisions that a paused run needs, in any process, and runs on. */
export async function resume<A extends AnyAgent>(
  agent: A,
  paused: string,
  options: Options<A> = {},
): Promise<Progress<A>> {
  const { state, ...memory } = JSON.parse(paused) as Memory & { state: string };
  const { client = new Client(), signal } = options;
  await Promise.all(
    Object.values(memory.answers).map(async (answer) => {
      answer.request &&= await client.wait(answer.request, client.maxWaitMs, signal);
    }),
  );
  return advance(agent, await RunState.fromString(agent, state), memory, { ...options, client });
}

function advance<A extends AnyAgent>(
  agent: A,
  input: string | AgentInputItem[] | State<A>,
  memory: Memory,
  { client = new Client(), runner = new Runner(), ...options }: Options<A>,
): Promise<Progress<A>> {
  memory.nested ??= {};
  const { nested } = memory;
  return current.run({ ...memory, nested, client, refusals: new Map() }, async () => {
    let result = await runner.run(agent, input, options);
    for (;;) {
      const calls = result.interruptions.filter((item) => isGuarded(item, memory));
      const waiting = await Promise.all(calls.map((item) => pendingRequest(item, result.history)));
      const decided = calls.filter((_, i) => !waiting[i]);
      if (decided.length === 0) {
        if (result.interruptions.length === 0) await reportSilent(client, memory.session, nested);
        const requests = waiting.filter((request) => request !== undefined);
        const paused = requests.length ? JSON.stringify({ ...memory, state: result.state.toString() }) : undefined;
        return { result, requests, paused };
      }
      for (const item of decided) result.state.approve(item);
      result = await runner.run(agent, result.state, options);
    }
  });
}

/** Reports the nested agents that turn out to have ended without a word, rather than paused. */
async function reportSilent(client: Client, session: Session, nested: Required<Memory>["nested"]): Promise<void> {
  for (const { name, permit } of Object.values(nested).filter(({ reported }) => !reported)) {
    await client.report(session, name, permit.action_id, { response: "" }).catch(() => {}); // nothing to withhold
  }
}

function isGuarded({ rawItem, agent }: RunToolApprovalItem, { own }: Memory): boolean {
  return (
    rawItem.type === "function_call" &&
    !own.includes(rawItem.callId) &&
    agent.tools.some(
      (tool) =>
        tool.type === "function" &&
        nameOf({ name: tool.name, namespace: namespaceOf(tool) }) === nameOf(rawItem) &&
        guards.has(tool.invoke),
    )
  );
}

/** Asks about a call, once, and returns its request if that is pending. */
async function pendingRequest(
  { rawItem }: RunToolApprovalItem,
  history: AgentInputItem[],
): Promise<ApprovalRequest | undefined> {
  const active = current.getStore();
  if (!active || rawItem.type !== "function_call") return undefined;
  const key = keyOf(rawItem.callId, nameOf(rawItem), rawItem.arguments);
  const session = { evidence: conversation(history.filter((item) => "role" in item) as Turn[]), ...active.session };
  try {
    active.answers[key] ??= await active.client.ask(toolCall(session, nameOf(rawItem), argumentsOf(rawItem.arguments)));
  } catch (error) {
    active.refusals.set(key, Refusal.from(error));
  }
  const request = active.answers[key]?.request;
  return request?.status === "pending" ? request : undefined;
}

async function invokeGuarded(
  tool: FunctionTool,
  input: string,
  details: Parameters<FunctionTool["invoke"]>[2],
  invoke: (input: string) => Promise<unknown>,
): Promise<unknown> {
  const active = current.getStore();
  if (!active) return new Refusal("failed", "the agent was not started with Countersign's run()").message;
  const name = nameOf({ name: tool.name, namespace: namespaceOf(tool) ?? details?.toolCall?.namespace });
  const key = keyOf(details?.toolCall?.callId, name, input);
  const [answer, refusal] = [active.answers[key], active.refusals.get(key)];
  delete active.answers[key];
  active.refusals.delete(key);
  // An agent's run that pauses returns no text, and the SDK then invokes the tool again with that run.
  let permit = details?.resumeState ? active.nested[key]?.permit : undefined;
  try {
    if (refusal) throw refusal;
    const onPermit = (granted: Permit): void => {
      permit = granted;
    };
    const describe = (response: unknown): ToolResult | undefined => {
      if (!permit || !isAgent(tool)) return resultOf(response);
      active.nested[key] = { name, permit, reported: response !== "" };
      return response === "" ? undefined : resultOf(response);
    };
    const options = { answer, permit, onPermit, describe, signal: details?.signal };
    const perform = (args: unknown): Promise<unknown> => invoke(stringify(args));
    const output = await active.client.run(active.session, name, argumentsOf(input), perform, options);
    return permit?.notice ? withText(output, permit.notice, tool) : output;
  } catch (error) {
    if (error instanceof Refusal) return permit?.notice ? `${error.message}\n\n${permit.notice}` : error.message;
    throw error;
  }
}

/** The SDK has already turned a tool's exception into text. */
function resultOf(response: unknown): ToolResult {
  const failed = typeof response === "string" && response.startsWith("An error occurred while running the tool.");
  return { response, error: failed ? "The tool reported an error." : undefined };
}

/** Adds to what the model reads of an output, unless a schema fixes its shape. */
function withText(output: unknown, text: string, tool: FunctionTool): unknown {
  if ("outputSchema" in tool && tool.outputSchema) return output;
  const parts = [output].flat() as ({ type?: string } | undefined)[];
  const structured = parts.length > 0 && parts.every((part) => ["text", "image", "file"].includes(part?.type ?? ""));
  if (structured) return [...parts, { type: "text", text }];
  return `${typeof output === "string" ? output : stringify(output)}\n\n${text}`;
}

/** Reads arguments as the SDK will. It rounds large integers, so the tool would not get what a reviewer saw. */
function argumentsOf(input: string): unknown {
  try {
    return JSON.parse(input || "{}", (_, value: unknown) => faithful(value));
  } catch (error) {
    throw Refusal.from(error);
  }
}

// Models reuse call ids, so an id alone does not name a call.
function keyOf(callId: string | undefined, name: string, input: string): string {
  return JSON.stringify([callId, name, input]);
}
