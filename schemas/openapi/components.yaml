# The second half of /v1/openapi.json. openapi.go adds ApprovalEvent from its published schema.
components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: "An agent's key. Its scopes are gate (that agent's own sessions and requests), ingest, read and propose. A credential from a login has the scope gate, for its holder's own sessions and requests."}
  parameters:
    ID: {name: id, in: path, required: true, schema: {type: string}}
    Index: {name: index, in: path, required: true, schema: {$ref: "#/components/schemas/Count"}}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For 24 hours, the same body gets the same answer unless it would now be blocked. Another body gets a 409.
      schema: {$ref: "#/components/schemas/ID"}
  responses:
    Request: {description: The request., content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}}
    Ingested: {description: What became of the batch., content: {application/json: {schema: {$ref: "#/components/schemas/Ingested"}}}}
    OAuthError:
      description: A refusal as OAuth words it. Keep asking while error is authorization_pending.
      content: {application/json: {schema: {type: object, required: [error], properties: {error: {type: string}, error_description: {type: string}}}}}
    Problem: {description: "A refusal. After a 429 or a 503, honour Retry-After.", content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
  schemas:
    ID: {type: string, maxLength: 256, description: At most 256 bytes and no control characters.}
    Count: {type: integer, format: int64, minimum: 0}
    Time: {type: string, format: date-time}
    Digest: {type: string, pattern: "^sha256:[0-9a-f]{64}$"}
    Hashes: {type: array, items: {type: string, contentEncoding: base64}}
    Level: {type: string, enum: [PUBLIC, INTERNAL, CONFIDENTIAL, RESTRICTED]}
    Decision: {type: string, enum: [ALLOW, REDACT, CONFIRM, REQUIRE_APPROVAL, BLOCK]}
    Hook:
      type: string
      enum: [PRE_CONTEXT_INJECTION, PRE_TOOL_CALL, MCP_TOOL_CALL, POST_TOOL_RESPONSE, PRE_OUTPUT, SECRET_ACCESS, AGENT_INVOCATION, SESSION_RESET]
    Correlation:
      type: object
      properties:
        correlation_id: &id {$ref: "#/components/schemas/ID"}
        execution_id: *id
        parent_event_id: *id
        trace_id: {type: string, pattern: "^[0-9a-f]{32}$"}
        span_id: {type: string, pattern: "^[0-9a-f]{16}$"}
    Attachment: {type: object, properties: {title: &text {type: string}, content: *text}}
    Comment: {type: object, properties: {comment: *text}}
    Call:
      type: object
      required: [session_id]
      properties:
        hook_type: &hook {$ref: "#/components/schemas/Hook"}
        session_id: *id
        requested_by: {type: string, description: "The person on whose behalf the agent acts, who then cannot decide. Ignored with a credential from a login."}
        input:
          type: object
          description: >-
            PRE_TOOL_CALL (the default): tool_name, arguments, and from a coding agent's hook, context. MCP_TOOL_CALL: also server.
            POST_TOOL_RESPONSE: tool_name, response, and optionally action_id, response_classification, records, error.
            PRE_CONTEXT_INJECTION: source, content. PRE_OUTPUT: target_channel, recipient, content, and optionally lineage_ids.
            SECRET_ACCESS: secret_name. AGENT_INVOCATION: callee_agent_id, task, and optionally callee_session_id. SESSION_RESET needs none.
          examples: [{tool_name: refund, arguments: {order: 7, amount: 20}}]
        summary: *text
        evidence: &attachments {type: array, items: {$ref: "#/components/schemas/Attachment"}}
        correlation: {$ref: "#/components/schemas/Correlation"}
        accepts_edits: {type: boolean, description: "The agent runs what the claim returns, so a reviewer may edit."}
        can_confirm: {type: boolean, description: "The caller asks its own user when the decision is CONFIRM. Without it, confirm means require_approval."}
        rejoin: {type: boolean, description: "A repeat also joins a request that has been edited, or sent back with a question that the agent has not been given."}
    Answer:
      type: object
      required: [action_id, decision, reason, rules_evaluated, taint_before, taint_after, index]
      properties:
        action_id: *text
        decision: &decision {$ref: "#/components/schemas/Decision"}
        reason: *text
        rules_evaluated: &texts {type: array, items: {type: string}}
        taint_before: &level {$ref: "#/components/schemas/Level"}
        taint_after: *level
        index: &count {$ref: "#/components/schemas/Count"}
        flagged: {type: boolean, description: A warn rule matched.}
        lineage_id: *text
        input: {type: object, description: "With REDACT, and with CONFIRM if anything was redacted: what to use instead."}
        standing_approval: {type: string, description: The id of the request whose standing approval allowed the call.}
        would_have: {type: string, enum: [CONFIRM, REQUIRE_APPROVAL, BLOCK], description: "Of an observed call, the decision that was not enforced."}
        request: {$ref: "#/components/schemas/Request"}
    Caller:
      type: object
      required: [agent, key_id]
      properties:
        agent: *text
        key_id: *text
        expires_at: {$ref: "#/components/schemas/Time"}
        person: {type: object, description: Absent for a shared key., properties: {id: *text, name: *text, requested_by: *text, groups: *texts}}
    Requests:
      type: object
      required: [requests, next, more]
      properties:
        next: {type: integer}
        more: {type: boolean}
        requests:
          type: array
          items:
            type: object
            properties:
              id: *text
              index: *count
              url: *text
              agent_id: *text
              session_id: *text
              tool: {type: string, description: "Or the title of an admin's change."}
              rules: *texts
              outcome: *text
              time: {$ref: "#/components/schemas/Time"}
              reviewers: *texts
              override: {type: boolean}
              claimed: {type: boolean}
              revoked: {type: boolean}
              ran_anyway: {type: boolean, description: The agent reported that the action ran without permission.}
    Request:
      type: object
      required: [id, status, url, expires_at]
      properties:
        id: *text
        status: {type: string, enum: [pending, decided, expired, cancelled]}
        decision: {type: string, enum: [approved, rejected, expired, cancelled]}
        reason_code: *text
        comment: *text
        url: {type: string, format: uri}
        action_id: *text
        expires_at: &time {$ref: "#/components/schemas/Time"}
        decided_at: *time
        claim_by: *time
        claimed_at: *time
        edited: &flag {type: boolean}
        revoked: *flag
        appeal_request_id: *text
    Claim: {type: object, required: [input, action_id], properties: {input: &object {type: object}, action_id: *text, lineage_id: *text}}
    Evidence:
      type: object
      required: [request_id, makers, rules, policy_version, taint]
      properties:
        request_id: *text
        agent_id: *text
        session_id: *text
        user_id: *text
        record_ids: *texts
        action: {type: object, properties: {hook_type: *hook, name: *text, input: *object, masked: *texts, redacted: *flag}}
        change: {type: object, description: "In place of action, for an admin's change."}
        summary: *text
        attachments: *attachments
        title: {type: string, description: "The rule's words for the action. They can hold the agent's text."}
        checks:
          type: array
          items:
            type: object
            required: [rule, label, result]
            properties:
              rule: *text
              label: *text
              result: {type: string, enum: [pass, fail, unknown]}
              detail: {type: string, description: Why it is unknown.}
              values: &values {type: array, items: {type: object, required: [name, value], properties: {name: *text, value: {}, from: *text}}}
        limits:
          type: array
          description: Amounts are decimal numbers in strings. used is the total before this call.
          items: {type: object, properties: {id: *text, per: *text, used: *text, amount: *text, max: *text, within: *text, exceeded: *flag}}
        standing: {type: object, description: The most that an approver may allow beyond this call., properties: {up_to: *text, uses: *count, same: *values}}
        makers: {type: array, items: {type: object, properties: {part: *text, name: *text}}}
        rules: &objects {type: array, items: {type: object}}
        policy_version: *count
        taint: *level
        origins: *objects
        session: {type: object, properties: {related: *objects, recent: *objects, left_out: *count, entries: *object, unsearched: *object, requests: *objects, requests_left_out: *count}}
        edits: *objects
        appeal: *object
        rounds: *objects
        shortened: *objects
    Signature:
      type: object
      required: [key_id, digest, signature]
      properties: {key_id: *text, digest: &digest {$ref: "#/components/schemas/Digest"}, signature: {type: string, contentEncoding: base64}}
    SentEvent:
      anyOf:
        - $ref: "#/components/schemas/ApprovalEvent"
        - type: object
          required: [event]
          properties: {event: {$ref: "#/components/schemas/ApprovalEvent"}, digest: *digest, signature: {anyOf: [*text, {$ref: "#/components/schemas/Signature"}]}}
    KeySet:
      type: object
      required: [keys]
      properties:
        keys: {type: array, items: {type: object, required: [kty, crv, x, kid], properties: {kty: *text, crv: *text, x: *text, kid: *text, alg: *text, use: *text, purpose: *text}}}
    AuditRecord:
      type: object
      required: [timestamp, hook_type, session_id, decision, reason]
      additionalProperties: true
      properties:
        id: {type: [string, number]}
        timestamp: *time
        hook_type: *hook
        session_id: *id
        user_id: *id
        agent_id: *id
        decision: *decision
        reason: *text
        rules_evaluated: *texts
        taint_before: *level
        taint_after: *level
        input: *object
        metadata: *object
        correlation: *object
    Ingested:
      type: object
      required: [accepted, duplicates, first_index, last_index]
      properties:
        accepted: *count
        duplicates: *count
        first_index: &indexOrNull {type: [integer, "null"], description: Null when nothing was new.}
        last_index: *indexOrNull
        quarantined: {type: integer, description: Of approval events only.}
        failures: {type: array, items: {$ref: "#/components/schemas/Problem"}}
    Records:
      type: object
      required: [records, next, more]
      properties:
        records:
          type: array
          items:
            type: object
            required: [index, kind, recorded_at, source, content_hash, record]
            properties: {index: *count, kind: *text, recorded_at: *time, source: *object, content_hash: *digest, record: *object, fate: {$ref: "#/components/schemas/Fate"}}
        next: {type: integer, description: "Pass it as after, now or later, to miss nothing."}
        more: *flag
    Lineage:
      type: object
      required: [lineage_id]
      additionalProperties: true
      properties:
        lineage_id: *id
        content_hash: *text
        origin:
          type: object
          properties: {source_type: *text, source_name: *text, record_id: *id, record_type: *text, accessed_at: *time, accessed_by: *text, access_method: *text}
        classification: {type: object, properties: {level: *level, reason: *text, assigned_at: *time}}
        transformations:
          type: array
          items: {type: object, properties: {type: *text, description: *text, timestamp: *time, agent_id: *id, input_lineage_ids: *texts}}
        current_location: {type: object, properties: {session_id: *id, context_position: *count}}
    Trace:
      type: object
      required: [nodes, edges, truncated]
      properties:
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        edges: {type: array, items: {type: object, required: [from, to, inferred], properties: {from: *text, to: *text, inferred: *flag}}}
        truncated: *flag
        thinned: {type: boolean, description: Inferred edges were too many to list them all.}
        sessions: {type: array, items: {type: object, properties: {agent_id: *text, session_id: *text}}}
        justification:
          type: object
          properties: {level: *level, raised_by: *text, rule: *text, reason: *text, policy_version: *count, published_by: *text, published_at: *time}
    Node:
      type: object
      required: [id]
      properties:
        id: *text
        kind: {type: string, enum: [read, derived, output, delegation, reset, call, record]}
        status: {type: string, enum: [expired, unknown], description: Why the node has no details.}
        index: *count
        name: *text
        level: *level
        at: *time
        agent_id: *text
        session_id: *text
        user_id: *text
        decision: *decision
        channel: *text
        recipient: *text
        callee_session_id: *text
        imported: *flag
        fate: {$ref: "#/components/schemas/Fate"}
        marks: {type: array, items: {$ref: "#/components/schemas/Mark"}}
    Fate:
      type: object
      description: What has become of a call to the gate.
      required: [outcome]
      properties:
        outcome: {type: string, enum: [allowed, blocked, asked, pending, approved, rejected, sent_back, revoked, expired, cancelled]}
        appealed: *flag
        edited: *flag
        claimed: *flag
        passkey: *flag
        lapsed: *flag
        ran: *flag
        ran_early: *flag
        in_doubt: *flag
        failed: *flag
    Mark:
      type: string
      enum: [checks_passed, check_failed, check_unknown, waived, within_limit, limit_exceeded, standing_approval, observed, at_claim, as_edited, passkey]
    NewExport:
      type: object
      required: [format]
      properties:
        format: &format {type: string, enum: [jsonl, csv, bundle]}
        filter: {type: object, description: "The filters of records or of requests; or of: custody with record_id or lineage_id."}
        since_size: {type: integer, description: "For a bundle, an earlier tree size to prove consistency with."}
    Export:
      type: object
      required: [id, format, status, progress, tree_size, entries, purged, created_at]
      properties:
        id: *text
        format: *format
        status: {type: string, enum: [running, done, failed]}
        progress: {type: number, minimum: 0, maximum: 1}
        tree_size: *count
        entries: *count
        purged: *count
        bytes: *count
        digest: *digest
        error: *text
        warning: *text
        created_at: *time
        expires_at: *time
    Entry:
      type: object
      required: [leaf]
      properties:
        leaf: {type: object, required: [digest, kind, recorded_at, v], properties: {digest: *digest, kind: *text, recorded_at: *time, v: *count}}
        body: {type: object, required: [record, salt, source], properties: {record: *object, salt: *text, source: *object}}
    InclusionProof: {type: object, required: [index, size, hashes], properties: {index: *count, size: *count, hashes: &hashes {$ref: "#/components/schemas/Hashes"}}}
    ConsistencyProof: {type: object, required: [from, to, hashes], properties: {from: *count, to: *count, hashes: *hashes}}
    Problem:
      type: object
      description: RFC 9457. The code is stable; pointer and line say where the fault is.
      required: [code, detail]
      properties: {type: *text, title: *text, status: *count, code: *text, detail: *text, pointer: *text, line: *count, errors: {type: array, items: {$ref: "#/components/schemas/Problem"}}}
