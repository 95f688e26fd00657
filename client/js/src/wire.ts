/** Who is acting and why: everything in a gate call but the action itself. */
export interface Session {
  session_id: string;
  /** The person on whose behalf the agent acts, who then cannot approve. */
  requested_by?: string;
  summary?: string;
  evidence?: Attachment[];
  correlation?: { correlation_id?: string; execution_id?: string; trace_id?: string; span_id?: string };
  accepts_edits?: boolean;
}

/** The body of POST /v1/gate. */
export interface Call extends Session {
  hook_type?: string;
  input?: Input;
  /** Set by a client that has `confirm`. */
  can_confirm?: boolean;
}

export type Input = Record<string, unknown>;

export interface Attachment {
  title: string;
  content: string;
}

/** What the gate decided. */
export interface Answer {
  action_id: string;
  decision: "ALLOW" | "BLOCK" | "REDACT" | "CONFIRM" | "REQUIRE_APPROVAL";
  reason: string;
  rules_evaluated: string[];
  taint_before: string;
  taint_after: string;
  index: number;
  lineage_id?: string;
  /** With REDACT, and with CONFIRM if anything was redacted: what to use instead. */
  input?: Input;
  request?: ApprovalRequest;
}

export interface ApprovalRequest {
  id: string;
  status: "pending" | "decided" | "expired" | "cancelled";
  decision?: "approved" | "rejected" | "expired" | "cancelled";
  reason_code?: string;
  comment?: string;
  url: string;
  expires_at: string;
}

/** What a tool returned, or how it failed. */
export interface ToolResult {
  response?: unknown;
  error?: string;
}
