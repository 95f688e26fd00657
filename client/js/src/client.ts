import { createHash, randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Api, isTransient } from "./api.js";
import { faithful, parse, recordable, stringify } from "./json.js";
import { messageOf, Problem, Refusal } from "./refusal.js";
import type { Answer, ApprovalRequest, Call, Input, Session, ToolResult } from "./wire.js";

// Under the idle timeout of common load balancers.
const longPollMs = 25_000;

export interface ClientOptions {
  /** Default: COUNTERSIGN_URL, else http://127.0.0.1:8080. */
  url?: string;
  /** Default: COUNTERSIGN_API_KEY. */
  apiKey?: string;
  /** How long to wait for a reviewer. Default: until the request ends. */
  maxWaitMs?: number;
  /** How long to retry a call while the server is away or busy. Default: 15 seconds. */
  patienceMs?: number;
  /**
   * Asks the person at the keyboard, for a rule with the effect `confirm`. `call` has the input that
   * would run. Without it, such calls go to a reviewer.
   */
  confirm?: (call: Call, reason: string) => boolean | Promise<boolean>;
}

/** Leave to act, once. */
export interface Permit {
  action_id: string;
  lineage_id?: string;
  /** What to run. It is the call's own object unless policy redacted it or a reviewer edited it. */
  input?: Input;
  /** What to tell the model beside the result: that the call was changed, and what its approver said. */
  notice?: string;
}

export interface RunOptions<R> {
  /** The gate's answer, if this call has been asked already. */
  answer?: Answer;
  /** The permit of a tool that paused, and now goes on. */
  permit?: Permit;
  /** What to record of the tool's value. Default: all of it. Nothing, for a tool that has only paused. */
  describe?: (value: R) => ToolResult | undefined;
  /** Ends the wait. The tool is not started once it has fired. */
  signal?: AbortSignal;
  /** Gets the permit before the tool starts. */
  onPermit?: (permit: Permit) => void;
}

export class Client {
  readonly #api: Api;
  readonly #confirm: ClientOptions["confirm"];
  readonly maxWaitMs: number;

  constructor({ url, apiKey, maxWaitMs = Infinity, patienceMs = 15_000, confirm }: ClientOptions = {}) {
    const { COUNTERSIGN_URL, COUNTERSIGN_API_KEY = "" } = process.env;
    this.#api = new Api(url ?? (COUNTERSIGN_URL || "http://127.0.0.1:8080"), apiKey ?? COUNTERSIGN_API_KEY, patienceMs);
    this.#confirm = confirm;
    this.maxWaitMs = maxWaitMs;
  }

  /**
   * Asks, waits, claims, calls `tool` at most once and reports. `tool` gets the arguments as
   * they were permitted. Throws a Refusal, or what `tool` throws.
   */
  async run<A, R>(
    session: Session,
    name: string,
    args: A,
    tool: (args: A) => R | Promise<R>,
    { answer, describe = (response) => ({ response }), signal, onPermit, permit: held }: RunOptions<R> = {},
  ): Promise<R> {
    // The copy keeps the caller from changing the arguments while a reviewer reads them.
    const call = toolCall(session, name, structuredClone(args));
    const permit = held ?? (await this.authorize(call, { answer, signal }));
    onPermit?.(permit);
    let value: R;
    try {
      signal?.throwIfAborted();
      value = await tool(permit.input?.arguments as A);
    } catch (error) {
      const released = await this.report(session, name, permit.action_id, { error: messageOf(error) });
      throw released ? new Error(released.error) : error;
    }
    const result = describe(value);
    const released = result && (await this.report(session, name, permit.action_id, result));
    return released ? (released.response as R) : value;
  }

  /** Asks, waits for a reviewer if policy wants one, and claims. It serves all eight hooks, and throws only a Refusal. */
  async authorize(call: Call, { answer, signal }: Pick<RunOptions<never>, "answer" | "signal"> = {}): Promise<Permit> {
    let request: ApprovalRequest | undefined;
    try {
      const { decision, reason, input, action_id, lineage_id, ...rest } = answer ?? (await this.ask(call));
      request = rest.request;
      const permit = permitFor(call, { action_id, lineage_id, input });
      if (decision === "ALLOW" || (decision === "REDACT" && input)) return permit;
      if (decision === "CONFIRM" && this.#confirm) {
        if (await this.#confirm({ ...call, input: permit.input }, reason)) return permit;
        throw new Refusal("declined");
      }
      if (decision === "BLOCK")
        throw request?.decision === "rejected" ? ended(request) : new Refusal("blocked", reason);
      if (decision !== "REQUIRE_APPROVAL" || !request)
        throw new Error(`the gate's answer "${decision}" is unknown or incomplete`);
      request = await this.wait(request, this.maxWaitMs, signal);
      if (request.decision !== "approved") throw ended(request);
      return permitFor(call, await this.#claim(request, call.input), request.comment);
    } catch (error) {
      throw Refusal.from(error, request);
    }
  }

  /**
   * Returns the gate's answer, whatever the decision. `step` names a point in a run that may be
   * replayed: the same call at the same step gets the same answer, so the same request.
   */
  async ask(call: Call, step: string = randomUUID()): Promise<Answer> {
    const sent = { ...call, rejoin: true, ...(this.#confirm && { can_confirm: true }) };
    const body = stringify(sent, call.hook_type === "POST_TOOL_RESPONSE" ? undefined : faithful);
    const idempotencyKey = createHash("sha256").update(`${step}\n${body}`).digest("hex");
    return await this.#api.send("/v1/gate", { body, idempotencyKey });
  }

  /** Returns the request once it has ended, or still pending after `maxWaitMs`. It outlasts a server that is away. */
  async wait(request: ApprovalRequest, maxWaitMs = this.maxWaitMs, signal?: AbortSignal): Promise<ApprovalRequest> {
    const deadline = performance.now() + maxWaitMs;
    for (let latest = request; ; await sleep(50, undefined, { signal })) {
      if (latest.status !== "pending") return latest;
      const holdMs = Math.max(0, Math.min(longPollMs, Math.ceil((deadline - performance.now()) / 1000) * 1000));
      try {
        latest = await this.#api.send(`${pathOf(request.id)}?wait=${holdMs / 1000}`, { holdMs, signal });
      } catch (error) {
        if (signal?.aborted || !isTransient(error) || Date.now() > Date.parse(request.expires_at)) throw error;
      }
      if (latest.status !== "pending" || performance.now() >= deadline) return latest;
    }
  }

  /**
   * Records what a tool did. Returns what the model may see instead if policy redacted it,
   * and throws a Refusal if the model may not see it.
   */
  async report(session: Session, name: string, actionId: string, result: ToolResult): Promise<ToolResult | undefined> {
    const { session_id, requested_by, correlation } = session;
    const callOf = ({ response, error }: ToolResult): Call => ({
      hook_type: "POST_TOOL_RESPONSE",
      ...{ session_id, requested_by, correlation },
      input: { tool_name: name, action_id: actionId, response: recordable(response), error: error?.toWellFormed() },
    });
    try {
      const call = callOf(result);
      const { input } = await this.authorize(call);
      return input === call.input ? undefined : input;
    } catch (error) {
      const { outcome, reason, request, cause } = Refusal.from(error);
      if (cause instanceof Problem && (cause.status === 400 || cause.status === 413)) {
        // The result is too large or malformed to record. That the tool ran must still be on file.
        await this.ask(callOf({ error: `The result could not be recorded: ${cause.detail}` })).catch(() => {});
      }
      throw new Refusal(outcome, reason, request, true);
    }
  }

  /** Ends a pending request. */
  cancel(id: string): Promise<ApprovalRequest> {
    return this.#api.send(`${pathOf(id)}/cancel`, { body: "" });
  }

  /** Asks other people to look at a rejected request, and returns the request that this opens. */
  appeal(id: string, comment: string): Promise<ApprovalRequest> {
    return this.#api.send(`${pathOf(id)}/appeal`, { body: stringify({ comment }), idempotencyKey: randomUUID() });
  }

  async #claim(request: ApprovalRequest, input: Input = {}): Promise<Permit> {
    // The key is never saved: our own retry gets the same answer, and another process gets "already claimed".
    const message = { body: stringify({ input }), idempotencyKey: randomUUID() };
    const permit = await this.#api.send<Permit>(`${pathOf(request.id)}/claim`, message);
    if (!permit.input) throw new Error("the claim's answer does not say what to run");
    return permit;
  }
}

/** Keeps the call's own input unless the server's differs, and words the notice. */
function permitFor(call: Call, granted: Permit, comment?: string): Permit {
  const changed = granted.input !== undefined && !isDeepStrictEqual(granted.input, parse(stringify(call.input ?? {})));
  const input = changed ? granted.input : call.input;
  const sentences: string[] = [];
  if (changed && input?.arguments) {
    sentences.push(
      `Countersign: policy or a reviewer changed the arguments of this call to ${stringify(input.arguments)}. This is intended; do not repeat the original call.`,
    );
  }
  if (comment) sentences.push(`Countersign: the reviewer approved this call, and wrote: ${comment}`);
  return { ...granted, input, ...(sentences.length > 0 && { notice: sentences.join("\n") }) };
}

export function toolCall(session: Session, name: string, args: unknown): Call {
  return { ...session, input: { tool_name: name, arguments: args } };
}

function pathOf(id: string): string {
  return `/v1/requests/${encodeURIComponent(id)}`;
}

function ended(request: ApprovalRequest): Refusal {
  const { status, decision, comment, reason_code } = request;
  if (status === "pending") return new Refusal("still_waiting", "", request);
  if (decision === "rejected" && reason_code === "needs_information") return new Refusal("sent_back", comment, request);
  if (decision === "rejected" || decision === "expired" || decision === "cancelled") {
    return new Refusal(decision, comment || reason_code, request);
  }
  return new Refusal("failed", `the request ended with the unknown decision "${decision}"`, request);
}
