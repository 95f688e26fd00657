import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "./json.js";
import { proxyFor, tunnel } from "./proxy.js";
import { Problem } from "./refusal.js";

const answerTimeoutMs = 30_000;

interface Message {
  /** Makes it a POST. */
  body?: string;
  /** Makes a POST safe to repeat. Without one it is sent only once. */
  idempotencyKey?: string;
  /** How long the server may hold the answer back on purpose. */
  holdMs?: number;
  signal?: AbortSignal;
}

/** Authenticated requests, retried for `patienceMs` while the server is away or busy. */
export class Api {
  readonly #url: string;
  readonly #key: string;
  readonly #proxy?: URL;

  constructor(
    url: string,
    key: string,
    readonly patienceMs: number,
  ) {
    this.#url = url.trim().replace(/\/+$/, "");
    this.#key = key.trim();
    if (!/^https?:\/\/./.test(this.#url) || !URL.canParse(this.#url)) {
      throw new TypeError(`"${url}" is not the URL of a Countersign server, such as http://127.0.0.1:8080`);
    }
    if (!/^[!-~]+$/.test(this.#key)) throw new TypeError("there is no usable API key: set COUNTERSIGN_API_KEY");
    this.#proxy = proxyFor(new URL(this.#url));
  }

  async send<T>(path: string, message: Message = {}): Promise<T> {
    const repeatable = message.body === undefined || message.idempotencyKey !== undefined;
    const giveUp = performance.now() + this.patienceMs;
    for (let backoff = 50; ; backoff = Math.min(2 * backoff, 1000)) {
      try {
        return (await this.#attempt(path, message)) as T;
      } catch (error) {
        const pause = Math.max((backoff * (1 + Math.random())) / 2, error instanceof Problem ? error.retryAfterMs : 0);
        if (!repeatable || !isTransient(error) || performance.now() + pause > giveUp) throw error;
        await sleep(pause, undefined, { signal: message.signal });
      }
    }
  }

  async #attempt(path: string, { body, idempotencyKey, holdMs = 0, signal }: Message): Promise<unknown> {
    const timeout = answerTimeoutMs + holdMs;
    const socket = this.#proxy && (await tunnel(this.#proxy, new URL(this.#url), timeout, signal));
    const options = {
      method: body === undefined ? "GET" : "POST",
      headers: {
        authorization: `Bearer ${this.#key}`,
        "content-type": "application/json",
        ...(idempotencyKey && { "idempotency-key": idempotencyKey }),
      },
      timeout,
      signal,
      ...(socket && { createConnection: () => socket, defaultPort: 443 }),
    };
    // Not fetch: in Node 20 it can stay unsettled for good when a restarting server hangs up at once.
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = (this.#url.startsWith("https") ? https : http).request(this.#url + path, options, resolve);
      request.on("timeout", () => request.destroy(new Error(`${this.#url} does not answer`)));
      request.on("error", reject).end(body);
    });
    const { statusCode: status = 0, headers } = response;
    const answer = asObject(await text(response));
    if (status === 200 && answer) return answer;
    throw new Problem(
      status,
      String(answer?.code ?? "unexpected_answer"),
      String(answer?.detail ?? `${this.#url} answered ${status}, but not as Countersign does.`),
      1000 * Number(headers["retry-after"]) || 0,
    );
  }
}

/** Whether the same request may succeed later. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof Problem)) return true;
  return error.status >= 500 || error.status === 408 || (error.status === 429 && error.code !== "limit_exceeded");
}

function asObject(json: string): Record<string, unknown> | undefined {
  try {
    const value = parse(json);
    return value instanceof Object ? (value as Record<string, unknown>) : undefined;
  } catch {
    return undefined;
  }
}
