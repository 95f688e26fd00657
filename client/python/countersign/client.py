"""Ask, wait, claim, run, report."""

import asyncio
import copy
import hashlib
import inspect
import json
import math
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar, cast
from urllib.parse import quote
from uuid import uuid4

from .api import Api, is_transient
from .recording import drained, recordable, resumed
from .refusal import Problem, Refusal, failed, unapproved
from .wire import Answer, ApprovalRequest, Call, Input, Permit, Session, ToolResult, pending_request, tool_call

R = TypeVar("R")

_LONG_POLL = 25  # under the idle timeout of common load balancers


def _whole(value: object) -> ToolResult:
    return {"response": value}


class Client:
    """`url` and `api_key` default to COUNTERSIGN_URL and COUNTERSIGN_API_KEY.

    It waits `max_wait` seconds for a reviewer, and retries a call for `patience` seconds while the server is away.
    `confirm(call, reason)` asks the person at the keyboard, for a rule with the effect confirm; `call` has the input
    that would run. Without it, such calls go to a reviewer.
    """

    def __init__(
        self,
        url: str = "",
        api_key: str = "",
        *,
        max_wait: float = math.inf,
        patience: float = 15,
        confirm: Callable[[Call, str], bool] | None = None,
    ) -> None:
        if inspect.iscoroutinefunction(confirm):
            raise TypeError("confirm must be a plain function: run_async calls it in a thread")
        self._confirm = confirm
        url = url or os.environ.get("COUNTERSIGN_URL") or "http://127.0.0.1:8080"
        self._api = Api(url, api_key or os.environ.get("COUNTERSIGN_API_KEY", ""), patience)
        self.max_wait = max_wait

    def run(
        self,
        session: Session,
        name: str,
        args: Input,
        tool: Callable[..., R],
        *,
        answer: Answer | None = None,
        describe: Callable[[R], ToolResult] = _whole,
        on_permit: Callable[[Permit], object] | None = None,
    ) -> R:
        """Ask, wait, claim, call `tool(**args)` at most once with the permitted arguments, and report.

        `answer` is the gate's, if this call has been asked already. `describe` picks what to record
        of the tool's value. `on_permit` gets the permit before the tool starts.
        Raises a Refusal, or what `tool` raises.
        """
        if inspect.iscoroutinefunction(tool):
            raise TypeError(f"{name} is a coroutine function: use run_async")
        if inspect.isasyncgenfunction(tool):
            raise TypeError(f"{name} yields asynchronously: give run_async a coroutine function that returns a list")
        # The copy keeps the caller from changing the arguments while a reviewer reads them.
        permit = self.authorize(tool_call(session, name, copy.deepcopy(args)), answer)
        if on_permit:
            on_permit(permit)
        try:
            returned = tool(**permit["input"]["arguments"])
            value = drained(returned)
        except Exception as error:
            self._report_error(session, name, permit, error)
            raise
        released = self.report(session, name, permit["action_id"], describe(value))
        return resumed(returned, released.get("response") if released else value)

    async def run_async(
        self,
        session: Session,
        name: str,
        args: Input,
        tool: Callable[..., Awaitable[R]],
        *,
        answer: Answer | None = None,
        permit: Permit | None = None,
        describe: Callable[[R], ToolResult | None] = _whole,
        on_permit: Callable[[Permit], object] | None = None,
    ) -> R:
        """`run` for a coroutine function. Cancelling it while it waits leaves the approval unspent.

        For a tool that has only paused, `describe` returns None; it goes on with the `permit` that it had.
        """
        permit = permit or await self._authorize_async(tool_call(session, name, copy.deepcopy(args)), answer)
        if on_permit:
            on_permit(permit)
        try:
            returned = await tool(**permit["input"]["arguments"])
            value = drained(returned)
        except Exception as error:
            await asyncio.to_thread(self._report_error, session, name, permit, error)
            raise
        if (result := describe(value)) is None:
            return resumed(returned, value)
        released = await asyncio.to_thread(self.report, session, name, permit["action_id"], result)
        return resumed(returned, released.get("response") if released else value)

    def authorize(self, call: Call, answer: Answer | None = None, max_wait: float | None = None) -> Permit:
        """Ask, wait for a reviewer if policy wants one, and claim. It serves all eight hooks."""
        answer = answer or self.ask(call)
        permit: Permit = {"action_id": answer.get("action_id", ""), "input": answer.get("input", call.get("input", {}))}
        if "lineage_id" in answer:
            permit["lineage_id"] = answer["lineage_id"]
        permit = _permit_for(call, permit)
        decision, request = answer.get("decision"), answer.get("request")
        if decision == "ALLOW" or (decision == "REDACT" and "input" in answer):
            return permit
        if decision == "CONFIRM" and self._confirm:
            if self._confirm({**call, "input": permit["input"]}, answer["reason"]):
                return permit
            raise Refusal("declined")
        if decision == "REQUIRE_APPROVAL" and request:
            return self._claim(self.wait(request, max_wait), call)
        if decision == "BLOCK" and request and request.get("decision") == "rejected":
            raise unapproved(request)
        if decision == "BLOCK":
            raise Refusal("blocked", answer["reason"])
        raise Refusal("failed", f"the gate's answer {decision!r} is unknown or incomplete")

    def ask(self, call: Call, step: str = "") -> Answer:
        """The gate's answer, whatever the decision.

        `step` names a point in a run that may be replayed: the same call at the same step gets the same answer.
        """
        try:
            body = _encode({**call, "rejoin": True, **({"can_confirm": True} if self._confirm else {})})
            key = hashlib.sha256(f"{step or uuid4()}\n{body}".encode()).hexdigest()
            return cast(Answer, self._api.send("/v1/gate", body, key))
        except Exception as error:
            raise failed(error) from error

    def wait(self, request: ApprovalRequest, max_wait: float | None = None) -> ApprovalRequest:
        """The request once it has ended, or still pending after `max_wait`. It outlasts a server that is away."""
        deadline = time.monotonic() + (self.max_wait if max_wait is None else max_wait)
        while request["status"] == "pending":
            hold = math.ceil(max(0, min(_LONG_POLL, deadline - time.monotonic())))
            try:
                request = self._api.send(f"{_path(request['id'])}?wait={hold}", hold=hold)
            except Exception as error:
                if not is_transient(error) or datetime.now(UTC) > datetime.fromisoformat(request["expires_at"]):
                    raise failed(error, request) from error
            if request["status"] != "pending" or time.monotonic() >= deadline:
                break
            time.sleep(0.05)  # a server that is shutting down answers "pending" at once
        return request

    async def wait_async(self, request: ApprovalRequest) -> ApprovalRequest:
        """`wait` that looks twice a second, so that it occupies no thread in between."""
        deadline = time.monotonic() + self.max_wait
        while True:
            request = await asyncio.to_thread(self.wait, request, 0)
            if request["status"] != "pending" or time.monotonic() >= deadline:
                return request
            await asyncio.sleep(0.5)

    def report(self, session: Session, name: str, action_id: str, result: ToolResult) -> ToolResult | None:
        """Record what a tool did.

        Returns what the model may see instead if policy redacted it, and raises a Refusal if it may not see it.
        """

        def call_of(result: ToolResult) -> Call:
            who = cast(Call, {k: v for k, v in session.items() if k not in ("summary", "evidence")})
            outcome = {key: recordable(value) for key, value in result.items()}
            report = {"tool_name": name, "action_id": action_id, "response": None, **outcome}
            return {**who, "hook_type": "POST_TOOL_RESPONSE", "input": report}

        call = call_of(result)
        try:
            released = self.authorize(call)["input"]
        except Refusal as refusal:
            if isinstance(cause := refusal.__cause__, Problem) and cause.status in (400, 413):
                # The result is too large or malformed to record. That the tool ran must still be on file.
                with suppress(Refusal):
                    self.ask(call_of({"error": f"The result could not be recorded: {cause.detail}"}))
            raise Refusal(refusal.outcome, refusal.reason, refusal.request, ran=True) from cause
        return None if released is call["input"] else cast(ToolResult, released)

    def cancel(self, request_id: str) -> ApprovalRequest:
        """End a pending request."""
        return cast(ApprovalRequest, self._api.send(f"{_path(request_id)}/cancel", ""))

    def appeal(self, request_id: str, comment: str) -> ApprovalRequest:
        """Ask other people to look at a rejected request. Returns the request that this opens."""
        body = _encode({"comment": comment})
        return cast(ApprovalRequest, self._api.send(f"{_path(request_id)}/appeal", body, str(uuid4())))

    async def _authorize_async(self, call: Call, answer: Answer | None) -> Permit:
        asked: Answer = answer.copy() if answer else await asyncio.to_thread(self.ask, call)
        if request := pending_request(asked):
            asked["request"] = await self.wait_async(request)
        return await asyncio.to_thread(self.authorize, call, asked, 0)

    def _claim(self, request: ApprovalRequest, call: Call) -> Permit:
        if request.get("decision") != "approved":
            raise unapproved(request)
        try:
            # The key is never saved: our own retry gets the same answer, and another process gets "already claimed".
            body = _encode({"input": call.get("input", {})})
            granted = self._api.send(f"{_path(request['id'])}/claim", body, str(uuid4()))
            return _permit_for(call, granted, request.get("comment", ""))
        except Exception as error:
            raise failed(error, request) from error

    def _report_error(self, session: Session, name: str, permit: Permit, error: Exception) -> None:
        if released := self.report(session, name, permit["action_id"], {"error": str(error) or repr(error)}):
            raise RuntimeError(released.get("error")) from None


def _permit_for(call: Call, granted: Permit, comment: str = "") -> Permit:
    """Keep the call's own input unless the server's differs, and word the notice."""
    permit, asked, sentences = granted.copy(), call.get("input", {}), []
    if permit["input"] is asked or permit["input"] == json.loads(_encode(asked)):
        permit["input"] = asked
    elif "arguments" in permit["input"]:
        arguments = _encode(permit["input"]["arguments"])
        sentences.append(
            f"Countersign: policy or a reviewer changed the arguments of this call to {arguments}. "
            "This is intended; do not repeat the original call."
        )
    if comment:
        sentences.append(f"Countersign: the reviewer approved this call, and wrote: {comment}")
    if sentences:
        permit["notice"] = "\n".join(sentences)
    return permit


def _path(request_id: str) -> str:
    return "/v1/requests/" + quote(request_id, safe="")


def _encode(value: object) -> str:
    # As escapes, text outside ASCII would reach the server's size limit up to three times as soon.
    return json.dumps(value, allow_nan=False, ensure_ascii=False, sort_keys=True)
