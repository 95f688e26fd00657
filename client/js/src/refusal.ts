import type { ApprovalRequest } from "./wire.js";

/** An error answer of the API. */
export class Problem extends Error {
  override readonly name = "Problem";

  constructor(
    readonly status: number,
    readonly code: string,
    readonly detail: string,
    readonly retryAfterMs = 0,
  ) {
    super(`${detail} (${code})`);
  }
}

const wording = {
  blocked: ["blocked", "Do not try it another way."],
  rejected: ["rejected by a reviewer", "Do not try it another way."],
  sent_back: [
    "a reviewer has a question",
    "Write your answer in a message, then call again with exactly the same arguments.",
  ],
  declined: ["the user did not confirm it", "Do not try it another way."],
  expired: ["the request expired", "Call again if it is still needed."],
  cancelled: ["the request was cancelled", "Ask the user before you call again."],
  still_waiting: ["still waiting for a reviewer", "Call again with the same arguments to keep waiting."],
  already_claimed: [
    "an identical call has already used this approval",
    "Check what that call did before you ask again.",
  ],
  failed: ["permission could not be checked", "Tell the user."],
} as const;

export type Outcome = keyof typeof wording;

const claimOutcomes: Record<string, Outcome> = {
  already_claimed: "already_claimed",
  claim_expired: "expired",
  revoked: "cancelled",
  blocked: "blocked",
};

/** Anything short of permission. Its message is written for the model. */
export class Refusal extends Error {
  override readonly name = "Refusal";

  /** With `ran`, the tool did run, and it is the result that is held back. */
  constructor(
    readonly outcome: Outcome,
    readonly reason = "",
    readonly request?: ApprovalRequest,
    readonly ran = false,
  ) {
    const [what, advice] = wording[outcome];
    const why = reason ? `${what}: ${reason}` : what;
    const sentence = /[.?!]$/.test(why) ? why : `${why}.`;
    const text = ran
      ? `Countersign: the action ran, so do not repeat it, but its result is withheld: ${sentence}`
      : `Countersign: ${sentence} The action did not run. ${advice}`;
    super(request ? `${text} Request: ${request.url}` : text);
  }

  /** Whatever went wrong, as a refusal. */
  static from(error: unknown, request?: ApprovalRequest): Refusal {
    if (error instanceof Refusal) return error;
    const outcome = error instanceof Problem && claimOutcomes[error.code];
    if (outcome) return new Refusal(outcome, error.detail, request);
    return Object.assign(new Refusal("failed", messageOf(error), request), { cause: error });
  }
}

export function messageOf(error: unknown): string {
  return (error instanceof Error && error.message) || String(error);
}
