"""Why an action may not go ahead."""

from typing import Literal

from .wire import ApprovalRequest

Outcome = Literal[
    "blocked", "rejected", "sent_back", "declined", "expired", "cancelled", "still_waiting", "already_claimed", "failed"
]

_WORDING: dict[Outcome, tuple[str, str]] = {
    "blocked": ("blocked", "Do not try it another way."),
    "rejected": ("rejected by a reviewer", "Do not try it another way."),
    "sent_back": (
        "a reviewer has a question",
        "Write your answer in a message, then call again with exactly the same arguments.",
    ),
    "declined": ("the user did not confirm it", "Do not try it another way."),
    "expired": ("the request expired", "Call again if it is still needed."),
    "cancelled": ("the request was cancelled", "Ask the user before you call again."),
    "still_waiting": ("still waiting for a reviewer", "Call again with the same arguments to keep waiting."),
    "already_claimed": (
        "an identical call has already used this approval",
        "Check what that call did before you ask again.",
    ),
    "failed": ("permission could not be checked", "Tell the user."),
}

_CLAIM_OUTCOMES: dict[str, Outcome] = {
    "already_claimed": "already_claimed",
    "claim_expired": "expired",
    "revoked": "cancelled",
    "blocked": "blocked",
}


class Problem(Exception):
    """An error answer of the API."""

    def __init__(self, status: int, code: str, detail: str, retry_after: float = 0) -> None:
        super().__init__(status, code, detail, retry_after)
        self.status, self.code, self.detail, self.retry_after = status, code, detail, retry_after

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"


class Refusal(Exception):
    """Anything short of permission. Its text is written for the model.

    With `ran`, the tool did run, and it is the result that is held back.
    """

    def __init__(
        self, outcome: Outcome, reason: str = "", request: ApprovalRequest | None = None, ran: bool = False
    ) -> None:
        super().__init__(outcome, reason, request, ran)
        self.outcome, self.reason, self.request, self.ran = outcome, reason, request, ran

    def __str__(self) -> str:
        why, advice = _WORDING[self.outcome]
        if self.reason:
            why += ": " + self.reason
        if not why.endswith((".", "?", "!")):
            why += "."
        text = f"Countersign: {why} The action did not run. {advice}"
        if self.ran:
            text = f"Countersign: the action ran, so do not repeat it, but its result is withheld: {why}"
        return f"{text} Request: {self.request['url']}" if self.request else text


def failed(error: Exception, request: ApprovalRequest | None = None) -> Refusal:
    """Whatever went wrong, as a refusal."""
    if isinstance(error, Problem) and error.code in _CLAIM_OUTCOMES:
        return Refusal(_CLAIM_OUTCOMES[error.code], error.detail, request)
    return Refusal("failed", str(error) or repr(error), request)


def unapproved(request: ApprovalRequest) -> Refusal:
    if request["status"] == "pending":
        return Refusal("still_waiting", "", request)
    match request.get("decision"):
        case "rejected" if request.get("reason_code") == "needs_information":
            return Refusal("sent_back", request.get("comment", ""), request)
        case "rejected" | "expired" | "cancelled" as outcome:
            return Refusal(outcome, request.get("comment") or request.get("reason_code", ""), request)
        case other:
            return Refusal("failed", f"the request ended with the unknown decision {other!r}", request)
