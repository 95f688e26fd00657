"""The JSON that the API takes and gives."""

from typing import Any, Literal, NotRequired, Required, TypedDict, cast

Input = dict[str, Any]


class Attachment(TypedDict):
    title: str
    content: str


class Session(TypedDict, total=False):
    """Who is acting and why: everything in a gate call but the action itself."""

    session_id: Required[str]
    requested_by: str  # the person on whose behalf the agent acts, who then cannot approve
    summary: str
    evidence: list[Attachment]
    correlation: dict[str, str]
    accepts_edits: bool


class Call(Session, total=False):
    """The body of POST /v1/gate."""

    hook_type: str
    input: Input
    can_confirm: bool  # set by a client that has `confirm`


class ApprovalRequest(TypedDict):
    id: str
    status: Literal["pending", "decided", "expired", "cancelled"]
    decision: NotRequired[Literal["approved", "rejected", "expired", "cancelled"]]
    reason_code: NotRequired[str]
    comment: NotRequired[str]
    url: str
    expires_at: str


class Answer(TypedDict):
    """What the gate decided."""

    action_id: str
    decision: Literal["ALLOW", "BLOCK", "REDACT", "CONFIRM", "REQUIRE_APPROVAL"]
    reason: str
    rules_evaluated: list[str]
    taint_before: str
    taint_after: str
    index: int
    lineage_id: NotRequired[str]
    input: NotRequired[Input]  # with REDACT, and with CONFIRM if anything was redacted: what to use instead
    request: NotRequired[ApprovalRequest]


class Permit(TypedDict):
    """Leave to act, once."""

    action_id: str
    lineage_id: NotRequired[str]
    input: Input  # the call's own object, unless policy redacted it or a reviewer edited it
    notice: NotRequired[str]  # for the model, beside the result: that the call was changed, and what its approver said


class ToolResult(TypedDict, total=False):
    """What a tool returned, or how it failed."""

    response: Any
    error: str


def tool_call(session: Session, name: str, args: Input) -> Call:
    return cast(Call, {**session, "input": {"tool_name": name, "arguments": args}})


def pending_request(answer: Answer) -> ApprovalRequest | None:
    request = answer.get("request")
    return request if request and request["status"] == "pending" else None
