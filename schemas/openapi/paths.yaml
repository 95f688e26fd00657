# The first half of /v1/openapi.json. components.yaml is the second.
openapi: 3.1.0
info:
  title: Countersign
  version: "1"
  description: >-
    An agent asks the gate before it acts, waits if a reviewer must decide, claims the approval once and reports the result.
    Every decision enters a verifiable ledger. Answers may gain members. Integers beyond 2^53 keep their digits.
  license: {name: Apache-2.0, identifier: Apache-2.0}

paths:
  /v1/gate:
    post:
      operationId: ask
      summary: Ask before acting, or report a result
      description: Answers once the audit record is committed. Treat anything but a 200 as a block.
      security: [{apiKey: [gate]}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: traceparent, in: header, description: Fills in the trace and span ids., schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}}
      responses:
        "200": {description: The decision., content: {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/whoami:
    get:
      operationId: whoAmI
      summary: Learn whose key this is, and for which agent
      security: [{apiKey: [gate]}]
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/device:
    post:
      operationId: startLogin
      summary: Begin a device login (RFC 8628)
      security: []
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              properties:
                agent: {type: string, description: "Without it, the person chooses."}
                machine: {type: string, description: A name for the person to recognise.}
      responses:
        "200":
          description: Where the person types which code.
          content:
            application/json:
              schema:
                type: object
                required: [device_code, user_code, verification_uri, expires_in, interval]
                properties: {device_code: {type: string}, user_code: {type: string}, verification_uri: {type: string}, expires_in: {type: integer}, interval: {type: integer}}
        "400": {$ref: "#/components/responses/OAuthError"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/login/token:
    post:
      operationId: redeemLogin
      summary: Collect the credential of a confirmed login, once
      security: []
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [grant_type, device_code]
              properties: {grant_type: {type: string, enum: ["urn:ietf:params:oauth:grant-type:device_code"]}, device_code: {type: string}}
      responses:
        "200":
          description: The credential, which is sent as any key is.
          content:
            application/json:
              schema:
                type: object
                required: [access_token, token_type, expires_in, agent, person]
                properties: {access_token: {type: string}, token_type: {type: string}, expires_in: {type: integer}, agent: {type: string}, person: {type: string}}
        "400": {$ref: "#/components/responses/OAuthError"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/logout:
    post:
      operationId: logout
      summary: End the credential from a login that this is sent with
      security: [{apiKey: [gate]}]
      responses:
        "200": {description: It has ended., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/policy/proposals:
    post:
      operationId: proposePolicy
      summary: Ask the admins to publish a policy
      description: The same text again returns the same request. Another text takes the place of the key's pending proposal.
      security: [{apiKey: [propose]}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [source], properties: {source: {type: string}, reason: {type: string}}}}}
      responses:
        "200":
          description: It has no request if that policy is in force already.
          content: {application/json: {schema: {type: object, properties: {request: {$ref: "#/components/schemas/Request"}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests:
    get:
      operationId: searchRequests
      summary: List requests, oldest first
      description: A request must meet every parameter. Its time is that of its end, or of its opening while it is pending.
      security: [{apiKey: [read]}]
      parameters:
        - {name: from, in: query, description: A time or a date., schema: {type: string}}
        - {name: to, in: query, description: "A time, not included, or a date, included.", schema: {type: string}}
        - {name: outcome, in: query, schema: {type: string, examples: [pending, ended, approved, rejected, sent_back, revoked, expired, cancelled]}}
        - {name: event, in: query, description: The decision in its signed event., schema: {type: string, examples: [approved, rejected, expired, cancelled]}}
        - {name: reviewer, in: query, description: "The id, subject, address or username of someone who cast a ballot.", schema: {type: string}}
        - {name: ballot, in: query, description: "One that was cast: by the reviewer, if one is named.", schema: {type: string, enum: [approved, rejected, escalated]}}
        - name: mark
          in: query
          description: "What its evidence shows, or how someone voted: the reviewer, if one is named."
          schema: {type: string, enum: [check_failed, check_unknown, limit_exceeded, approved_over_failed_check, hasty, standing_approval, passkey, standing_given]}
        - {name: override, in: query, description: Decided by break-glass., schema: {type: boolean}}
        - {name: claimed, in: query, schema: {type: boolean}}
        - {name: hold, in: query, description: The id of a legal hold that covers it., schema: {type: string}}
        - {name: request_id, in: query, schema: {type: string}}
        - {name: agent_id, in: query, schema: {type: string}}
        - {name: session_id, in: query, schema: {type: string}}
        - {name: tool, in: query, schema: {type: string}}
        - {name: rule, in: query, schema: {type: string}}
        - {name: took_at_least, in: query, description: "Time to decide, such as 10m.", schema: {type: string}}
        - {name: took_under, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: after, in: query, description: The next of an earlier page., schema: {type: integer}}
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Requests"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/tools:
    post:
      operationId: describeTools
      summary: Say how an MCP server describes its tools
      description: A known tool with a definition that this agent has not sent before raises an alert.
      security: [{apiKey: [gate]}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [server, tools]
              properties:
                server: {type: string}
                tools:
                  type: array
                  maxItems: 1000
                  items: {type: object, required: [name, definition], properties: {name: {type: string}, definition: {type: object}}}
      responses:
        "200":
          description: The tools that have changed.
          content: {application/json: {schema: {type: object, required: [changed], properties: {changed: {type: array, items: {type: string}}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}:
    get:
      operationId: getRequest
      summary: Read a request, or wait for its end
      security: [{apiKey: [gate]}, {apiKey: [read]}]
      parameters:
        - $ref: "#/components/parameters/ID"
        - {name: wait, in: query, description: "Seconds to wait while it is pending, 60 at most.", schema: {type: number, minimum: 0}}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/claim:
    post:
      operationId: claim
      summary: Spend an approval, once
      security: [{apiKey: [gate]}]
      parameters: [{$ref: "#/components/parameters/ID"}, {$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [input], properties: {input: {type: object, description: That of the gate call.}}}}}
      responses:
        "200": {description: What to run., content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
        "409":
          description: "Do not run. The code is not_approved, input_mismatch, already_claimed, claim_expired, revoked, blocked or idempotency_key_reused."
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/cancel:
    post:
      operationId: cancel
      summary: End a pending request
      security: [{apiKey: [gate]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Comment"}}}}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/appeal:
    post:
      operationId: appeal
      summary: Appeal a rejection, once
      description: Answers with the request that this opens.
      security: [{apiKey: [gate]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Comment"}}}}
      responses:
        "200": {$ref: "#/components/responses/Request"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/evidence:
    get:
      operationId: getEvidence
      summary: Read what reviewers are shown
      security: [{apiKey: [gate]}, {apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: The canonical bytes behind presented_evidence_digest., content: {application/json: {schema: {$ref: "#/components/schemas/Evidence"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/event:
    get:
      operationId: getEvent
      summary: Read the approval event of a request that has ended
      security: [{apiKey: [gate]}, {apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: The canonical bytes that were signed., content: {application/json: {schema: {$ref: "#/components/schemas/ApprovalEvent"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/requests/{id}/signature:
    get:
      operationId: getSignature
      summary: Read the signature of that event
      security: [{apiKey: [gate]}, {apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses:
        "200": {description: Ed25519 over the 32 raw bytes of the digest., content: {application/json: {schema: {$ref: "#/components/schemas/Signature"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/keys:
    get:
      operationId: getKeys
      summary: List the public keys, past ones too
      security: []
      responses:
        "200": {description: A JWK Set., content: {application/json: {schema: {$ref: "#/components/schemas/KeySet"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/approval-events:
    post:
      operationId: addEvents
      summary: Add other systems' approval events
      description: One, an array or JSON Lines. An event that fails a check goes to quarantine.
      security: [{apiKey: [ingest]}]
      requestBody:
        required: true
        content:
          application/json: {schema: {anyOf: [{$ref: "#/components/schemas/SentEvent"}, {type: array, items: {$ref: "#/components/schemas/SentEvent"}}]}}
          application/x-ndjson: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Ingested"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/records:
    post:
      operationId: addRecords
      summary: Add other systems' audit records
      description: One, an array or JSON Lines, with or without gzip. A batch is all or nothing.
      security: [{apiKey: [ingest]}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - {name: Import-Occurrences, in: header, description: "For each record, how many equal ones came before it in its file.", schema: {type: string}}
        - {name: Import-Series, in: header, description: Sets a file apart from others with equal records., schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json: {schema: {anyOf: [{$ref: "#/components/schemas/AuditRecord"}, {type: array, items: {$ref: "#/components/schemas/AuditRecord"}}]}}
          application/x-ndjson: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Ingested"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: searchRecords
      summary: Search the ledger, oldest first
      description: A record must meet every parameter. A repeated parameter is met by any of its values.
      security: [{apiKey: [read]}]
      parameters:
        - {name: from, in: query, description: A time or a date., schema: {type: string}}
        - {name: to, in: query, description: "A time, not included, or a date, included.", schema: {type: string}}
        - {name: q, in: query, description: Text anywhere in the record., schema: {type: string}}
        - {name: session_id, in: query, schema: &any {type: array, items: {type: string}}}
        - {name: user_id, in: query, schema: *any}
        - {name: agent_id, in: query, schema: *any}
        - {name: owner, in: query, schema: *any}
        - {name: tool, in: query, schema: *any}
        - {name: channel, in: query, schema: *any}
        - {name: rule, in: query, description: Any rule that was evaluated., schema: *any}
        - {name: decided_by, in: query, description: The rule that decided., schema: *any}
        - {name: correlation_id, in: query, schema: *any}
        - {name: execution_id, in: query, schema: *any}
        - {name: record_id, in: query, schema: *any}
        - {name: request_id, in: query, schema: *any}
        - {name: source, in: query, schema: *any}
        - {name: kind, in: query, description: "audit unless given, or any.", schema: *any}
        - {name: hook_type, in: query, schema: {type: array, items: {$ref: "#/components/schemas/Hook"}}}
        - {name: decision, in: query, schema: {type: array, items: {$ref: "#/components/schemas/Decision"}}}
        - {name: taint, in: query, schema: &levels {type: array, items: {$ref: "#/components/schemas/Level"}}}
        - {name: taint_before, in: query, schema: *levels}
        - {name: mark, in: query, schema: {type: array, items: {$ref: "#/components/schemas/Mark"}}}
        - {name: exact, in: query, description: A value with space around it matches only with that space., schema: {type: boolean}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 10000, default: 100}}
        - {name: after, in: query, description: The next of an earlier page., schema: {type: integer}}
      responses:
        "200": {description: "A page. Stop when more is false, not when it is empty.", content: {application/json: {schema: {$ref: "#/components/schemas/Records"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/lineage:
    post:
      operationId: addLineage
      summary: Add transformations, aggregates and other systems' lineage
      description: One record, an array or JSON Lines.
      security: [{apiKey: [ingest]}]
      parameters: [{$ref: "#/components/parameters/IdempotencyKey"}]
      requestBody:
        required: true
        content:
          application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Lineage"}, {type: array, items: {$ref: "#/components/schemas/Lineage"}}]}}
          application/x-ndjson: {schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Ingested"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trace/forward:
    get:
      operationId: traceForward
      summary: Trace where data went
      description: Give record_id or lineage_id.
      security: [{apiKey: [read]}]
      parameters:
        - {name: record_id, in: query, schema: {type: string}}
        - &lineage {name: lineage_id, in: query, schema: {type: string}}
        - &nodes {name: limit, in: query, description: The most nodes to return., schema: {type: integer, minimum: 1, maximum: 200000}}
      responses: &trace
        "200": {description: Edges point the way that data moved., content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/trace/backward:
    get:
      operationId: traceBackward
      summary: Trace which sources fed an output
      description: Give lineage_id, index, or session_id with agent_id.
      security: [{apiKey: [read]}]
      parameters:
        - *lineage
        - &entry {name: index, in: query, description: Of a ledger entry., schema: {type: integer, minimum: 0}}
        - {name: session_id, in: query, schema: {type: string}}
        - {name: agent_id, in: query, schema: {type: string}}
        - *nodes
      responses: *trace
  /v1/trace/classification:
    get:
      operationId: traceClassification
      summary: Explain why data has its level
      description: Give lineage_id or index.
      security: [{apiKey: [read]}]
      parameters: [*lineage, *entry, *nodes]
      responses: *trace
  /v1/exports:
    post:
      operationId: startExport
      summary: Start an export
      security: [{apiKey: [read]}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/NewExport"}}}}
      responses: &export
        "200": {description: The export as it stands., content: {application/json: {schema: {$ref: "#/components/schemas/Export"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/exports/{id}:
    get:
      operationId: getExport
      summary: Read an export's progress
      security: [{apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/ID"}]
      responses: *export
  /v1/exports/{id}/download:
    get:
      operationId: downloadExport
      summary: Download a finished export
      security: [{apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/ID"}, {name: Range, in: header, schema: {type: string}}]
      responses:
        "200": {description: The file., content: {application/zip: {}, application/jsonl: {}, text/csv: {}}}
        "206": {description: The range that was asked for.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledger/checkpoint:
    get:
      operationId: getCheckpoint
      summary: Read the signed checkpoint
      security: []
      responses:
        "200": {description: A C2SP checkpoint., content: {text/plain: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledger/entries/{index}:
    get:
      operationId: getEntry
      summary: Read an entry in its exact bytes
      security: [{apiKey: [read]}]
      parameters: [{$ref: "#/components/parameters/Index"}]
      responses:
        "200": {description: It has no body once purged., content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledger/proof/{index}:
    get:
      operationId: proveInclusion
      summary: Prove that an entry is in the tree
      security: [{apiKey: [read]}]
      parameters:
        - $ref: "#/components/parameters/Index"
        - {name: size, in: query, description: "Of the tree. Default: its size now.", schema: {$ref: "#/components/schemas/Count"}}
      responses:
        "200": {description: An RFC 6962 proof., content: {application/json: {schema: {$ref: "#/components/schemas/InclusionProof"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/ledger/consistency:
    get:
      operationId: proveConsistency
      summary: Prove that one tree extends another
      security: [{apiKey: [read]}]
      parameters:
        - {name: from, in: query, required: true, schema: {$ref: "#/components/schemas/Count"}}
        - {name: to, in: query, description: "Default: the size now.", schema: {$ref: "#/components/schemas/Count"}}
      responses:
        "200": {description: An RFC 6962 proof., content: {application/json: {schema: {$ref: "#/components/schemas/ConsistencyProof"}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: Read this document
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}
