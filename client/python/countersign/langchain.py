"""LangChain and LangGraph behind the gate.

LangGraph runs an interrupted step again from its start. Each ask is tied to its step, so the
second time it finds the same request, and the decision comes from the server alone: nothing
that is passed to resume can approve a call.
"""

import asyncio
import dataclasses
import json
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.config import get_config
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.pregel import Pregel
from langgraph.types import Command, interrupt

from .client import Client
from .conversation import conversation
from .recording import recordable
from .refusal import Refusal
from .wire import Answer, ApprovalRequest, Permit, Session, ToolResult, pending_request, tool_call

ToolOutput = ToolMessage | Command[Any]

# What a tool node has been told of its turn's calls, so that none is asked about again once others are running.
_Held = list[tuple[ToolCall, Answer | Refusal]]
_held: ContextVar[_Held | None] = ContextVar("countersign_held", default=None)


class CountersignMiddleware(AgentMiddleware):
    """Puts every tool of a `create_agent` agent behind the gate. List it last, so that it sees the final arguments.

    `pause=False` waits inside the call, for a graph without a checkpointer.
    """

    def __init__(self, client: Client | None = None, *, pause: bool = True) -> None:
        super().__init__()
        self._client = client or Client()
        self._pause = pause

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolOutput]) -> ToolOutput:
        call, ran = request.tool_call, _Ran(request.tool_call)

        def tool(**args: Any) -> ToolOutput:
            return handler(request.override(tool_call={**call, "args": args}))

        try:
            answer, session = self._answer(request), _session(request.state)
            released = self._client.run(
                session, call["name"], call["args"], tool, answer=answer, describe=ran.describe, on_permit=ran.permitted
            )
        except Refusal as refusal:
            return ran.refuse(refusal)
        return ran.reply(released)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolOutput]]
    ) -> ToolOutput:
        call, ran = request.tool_call, _Ran(request.tool_call)

        async def tool(**args: Any) -> ToolOutput:
            return await handler(request.override(tool_call={**call, "args": args}))

        try:
            answer, session = await asyncio.to_thread(self._answer, request), _session(request.state)
            released = await self._client.run_async(
                session, call["name"], call["args"], tool, answer=answer, describe=ran.describe, on_permit=ran.permitted
            )
        except Refusal as refusal:
            return ran.refuse(refusal)
        return ran.reply(released)

    def hold(self, calls: Sequence[ToolCall], state: Any) -> list[Answer | Refusal]:
        """Ask about each call, and interrupt the graph while a reviewer is still needed."""
        while True:
            answers = [self._ask(call, state) for call in calls]
            pending = [request for a in answers if not isinstance(a, Refusal) and (request := pending_request(a))]
            if not self._pause or not pending:
                return answers
            interrupt({"countersign": pending})

    def _answer(self, request: ToolCallRequest) -> Answer:
        held = _held.get() or []
        if told := next((pair for pair in list(held) if pair[0] == request.tool_call), None):
            held.remove(told)
        answer = told[1] if told else self.hold([request.tool_call], request.state)[0]
        if isinstance(answer, Refusal):
            raise answer
        return answer

    def _ask(self, call: ToolCall, state: Any) -> Answer | Refusal:
        # Models reuse call ids. The namespace is new at each step, and the same when a step is resumed.
        step = f"{get_config()['configurable'].get('checkpoint_ns') or uuid4()} {call['id']}"
        try:
            answer = self._client.ask(tool_call(_session(state), call["name"], call["args"]), step)
            if request := pending_request(answer):
                answer["request"] = self._client.wait(request, 0)
        except Refusal as refusal:
            return refusal
        return answer


def countersign_tool_node(
    tools: Sequence[BaseTool | Callable[..., Any]], client: Client | None = None, *, pause: bool = True
) -> Runnable[Any, Any]:
    """A LangGraph ToolNode whose tools are behind the gate."""
    gate = CountersignMiddleware(client, pause=pause)
    node = ToolNode(tools, wrap_tool_call=gate.wrap_tool_call, awrap_tool_call=gate.awrap_tool_call)

    def hold(state: Any) -> _Held:
        # Nothing runs until every call is decided, or what ran before the pause would run again after it.
        calls = next((m.tool_calls for m in reversed(_messages(state)) if isinstance(m, AIMessage)), [])
        return list(zip(calls, gate.hold(calls, state), strict=True))

    # Each step runs in a context of its own.
    def run(state: Any, config: RunnableConfig) -> Any:
        _held.set(hold(state))
        return node.invoke(state, config)

    async def run_async(state: Any, config: RunnableConfig) -> Any:
        _held.set(await asyncio.to_thread(hold, state))
        return await node.ainvoke(state, config)

    return RunnableLambda(run, run_async, name="tools")


def wait_for_decisions(
    graph: Pregel[Any, Any, Any, Any], config: RunnableConfig, client: Client | None = None
) -> list[ApprovalRequest]:
    """Wait until the requests of a paused thread have ended. Then continue with `invoke(None, config)`."""
    client = client or Client()
    values = [i.value for i in graph.get_state(config).interrupts if isinstance(i.value, dict)]
    return [client.wait(request) for value in values for request in value.get("countersign", [])]


def _messages(state: Any) -> list[BaseMessage]:
    if isinstance(state, list):
        return state
    return list(state.get("messages", []) if isinstance(state, dict) else getattr(state, "messages", []))


def _session(state: Any) -> Session:
    configurable = get_config()["configurable"]
    if "thread_id" not in configurable:
        raise Refusal("failed", "the run has no configurable thread_id to name its session")
    roles = {"human": "user", "ai": "assistant"}
    return {
        "session_id": str(configurable["thread_id"]),
        "requested_by": configurable.get("requested_by", ""),
        "evidence": conversation({"role": roles.get(m.type), "content": m.content} for m in _messages(state)),
        "accepts_edits": True,
    }


class _Ran:
    """What a call was permitted and returned, from which its reply is made."""

    output: ToolOutput

    def __init__(self, call: ToolCall) -> None:
        self._call = call
        self._notice = ""

    def permitted(self, permit: Permit) -> None:
        self._notice = permit.get("notice", "")

    def describe(self, output: ToolOutput) -> ToolResult:
        self.output = output
        if isinstance(output, Command):
            return {"response": _plain(output.update)}
        if output.status == "error":
            return {"response": output.content, "error": "The tool reported an error."}
        return {"response": output.content}

    def refuse(self, refusal: Refusal) -> ToolMessage:
        text = f"{refusal}\n\n{self._notice}".rstrip()
        return ToolMessage(text, status="error", name=self._call["name"], tool_call_id=self._call["id"])

    def reply(self, released: object) -> ToolOutput:
        output = self.output
        if released is not output and isinstance(output, Command):
            output = dataclasses.replace(output, update=_restored(output.update, released))
        elif released is not output and isinstance(output, ToolMessage):
            content = released if isinstance(released, str) else json.dumps(released)
            output = ToolMessage(content, status=output.status, name=self._call["name"], tool_call_id=self._call["id"])
        replies = _messages(output.update) if isinstance(output, Command) else [output]
        message = next((m for m in reversed(replies) if isinstance(m, ToolMessage)), None)
        if message and self._notice:
            before = message.content
            message.content = f"{before}\n\n{self._notice}" if isinstance(before, str) else [*before, self._notice]
        return output


def _plain(update: object) -> object:
    """An update with its messages as data, so that policy can redact their text."""
    if isinstance(update, BaseMessage):
        return {"type": update.type, "content": update.content}
    if isinstance(update, dict):
        return {key: _plain(value) for key, value in update.items()}
    return [_plain(item) for item in update] if isinstance(update, list | tuple) else update


def _restored(original: Any, released: Any) -> Any:
    """What policy left of an update. What it did not touch keeps its own type."""
    if released == recordable(_plain(original)):
        return original
    if isinstance(original, BaseMessage):
        return original.model_copy(update={"content": released["content"] if isinstance(released, dict) else released})
    if isinstance(original, dict) and isinstance(released, dict):
        return {key: _restored(original.get(key), value) for key, value in released.items()}
    if isinstance(original, list | tuple) and isinstance(released, list):
        return [_restored(*pair) for pair in zip(original, released, strict=False)]
    return released
