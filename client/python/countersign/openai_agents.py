"""The OpenAI Agents SDK behind the gate.

A guarded tool always interrupts the run, which is where the SDK shows a call together with the
conversation. Approving the interruption only lets the call reach its guard: the guard claims
the approval, or gives the model the refusal.
"""

import asyncio
import copy
import json
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, cast

from agents import Agent, FunctionTool, RunContextWrapper, Runner, RunResult, RunState, Tool, TResponseInputItem
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.items import ToolApprovalItem
from agents.tool_context import ToolContext

from .client import Client
from .conversation import conversation
from .refusal import Refusal, failed
from .wire import Answer, ApprovalRequest, Input, Permit, Session, ToolResult, pending_request, tool_call

RunInput = str | list[TResponseInputItem] | RunState[Any]


@dataclass
class Progress:
    result: RunResult
    requests: list[ApprovalRequest]  # those that still wait for a reviewer
    paused: str | None  # set while there are any: store it, and pass it to `resume`


@dataclass
class _Run:
    client: Client
    session: Session
    answers: dict[str, Answer] = field(default_factory=dict)  # for calls that have not run yet, by _key
    own: list[str] = field(default_factory=list)  # ids of calls whose tool asks the application for its own approval
    nested: dict[str, Permit] = field(default_factory=dict)  # of agents as tools whose own run has paused, by _key
    refusals: dict[str, Refusal] = field(default_factory=dict)

    async def pending_request(self, item: ToolApprovalItem, result: RunResult) -> ApprovalRequest | None:
        """Ask about a call, once, and return its request if that is pending."""
        name, arguments = _name(item), item.arguments or ""
        key = _key(item.call_id, name, arguments)
        if key not in self.answers:
            session: Session = {"evidence": conversation(result.to_input_list()), **self.session}
            try:
                call = tool_call(session, name, _parse(arguments))
                self.answers[key] = await asyncio.to_thread(self.client.ask, call)
            except Refusal as refusal:
                self.refusals[key] = refusal
                return None
        return pending_request(self.answers[key])

    def guards(self, item: ToolApprovalItem) -> bool:
        return item.call_id not in self.own and any(
            isinstance(tool, FunctionTool) and _name(tool) == _name(item) and isinstance(tool.on_invoke_tool, _Guard)
            for tool in item.agent.tools
        )


_current: ContextVar[_Run | None] = ContextVar("countersign_run", default=None)


@dataclass
class _Guard:
    tool: FunctionTool

    async def needs_approval(self, context: RunContextWrapper[Any], args: Input, call_id: str) -> bool:
        own = self.tool.needs_approval
        if (active := _current.get()) and (await own(context, args, call_id) if callable(own) else own):
            active.own.append(call_id)
        return True

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        async def invoke(**args: Any) -> Any:
            return await self.tool.on_invoke_tool(context, json.dumps(args))

        def describe(output: object) -> ToolResult | None:
            if active and _has_paused(context):
                active.nested[key] = permits[0]
                return None
            # The SDK has already turned a tool's exception into text.
            if isinstance(output, str) and output.startswith("An error occurred while running the tool."):
                return {"response": output, "error": "The tool reported an error."}
            return {"response": output}

        name, permits = _name(self.tool), list[Permit]()
        key = _key(context.tool_call_id, name, arguments)
        try:
            if not (active := _current.get()):
                raise Refusal("failed", "the agent was not started with Countersign's run()")
            if key in active.refusals:
                raise active.refusals.pop(key)
            output = await active.client.run_async(
                active.session,
                name,
                _parse(arguments),
                invoke,
                answer=active.answers.pop(key, None),
                permit=active.nested.pop(key, None) if _has_paused(context) else None,
                describe=describe,
                on_permit=permits.append,
            )
        except Refusal as refusal:
            output = str(refusal)
        return _with_text(output, permits[0]["notice"]) if permits and "notice" in permits[0] else output


def guard(tools: Iterable[Tool]) -> list[Tool]:
    """The tools behind the gate. Their agent must be started with `run` from this module."""
    guarded: list[Tool] = []
    for tool in tools:
        if not isinstance(tool, FunctionTool):
            raise TypeError(f"Countersign guards function tools, and {tool.name} is a {type(tool).__name__}")
        wrapper, inner = copy.copy(tool), _Guard(tool)
        wrapper.on_invoke_tool, wrapper.needs_approval = inner, inner.needs_approval
        guarded.append(wrapper)
    return guarded


async def run(
    agent: Agent[Any], input: RunInput, session: Session, /, client: Client | None = None, **options: Any
) -> Progress:
    """Run the agent until it ends or needs a reviewer. `options` go to `Runner.run`."""
    return await _advance(agent, input, _Run(client or Client(), session), options)


async def resume(agent: Agent[Any], paused: str, /, client: Client | None = None, **options: Any) -> Progress:
    """Wait for the decisions that a paused run needs, in any process, and run on."""
    saved = json.loads(paused)
    state = await RunState.from_string(agent, saved.pop("state"), context_override=options.get("context"))
    active = _Run(client or Client(), **saved)
    for answer in active.answers.values():
        if request := pending_request(answer):
            answer["request"] = await active.client.wait_async(request)
    return await _advance(agent, state, active, options)


async def _advance(agent: Agent[Any], input: RunInput, active: _Run, options: dict[str, Any]) -> Progress:
    token = _current.set(active)
    try:
        while True:
            result = await Runner.run(agent, input, **options)
            calls = [item for item in result.interruptions if active.guards(item)]
            waiting = [await active.pending_request(item, result) for item in calls]
            if all(waiting):
                break
            input = result.to_state()
            for item, request in zip(calls, waiting, strict=True):
                if not request:
                    input.approve(item)
    finally:
        _current.reset(token)
    if not waiting:
        return Progress(result, [], None)
    saved = {"session": active.session, "answers": active.answers, "own": active.own, "nested": active.nested}
    paused = json.dumps({**saved, "state": result.to_state().to_string()})
    return Progress(result, cast(list[ApprovalRequest], waiting), paused)


def _name(named: FunctionTool | ToolApprovalItem) -> str:
    """In an SDK that has namespaces, a tool reaches policy as `namespace.name`."""
    return getattr(named, "qualified_name", None) or named.name or ""


def _has_paused(context: ToolContext[Any]) -> bool:
    """Whether the call is to an agent whose own run waits for an approval. The SDK then invokes it again."""
    call, scope = context.tool_call, get_agent_tool_state_scope(context)
    nested = peek_agent_tool_run_result(call, scope_id=scope) if call else None
    return bool(nested and nested.interruptions)


def _with_text(output: object, text: str) -> object:
    """Add to what the model reads of an output."""
    parts = output if isinstance(output, list) else [output]
    kinds = [part.get("type") if isinstance(part, dict) else getattr(part, "type", None) for part in parts]
    if kinds and all(kind in ("text", "image", "file") for kind in kinds):
        return [*parts, {"type": "text", "text": text}]
    return f"{output}\n\n{text}"


def _parse(arguments: str) -> Input:
    try:
        return dict(json.loads(arguments or "{}"))
    except (TypeError, ValueError) as error:
        raise failed(error) from error


def _key(call_id: str | None, name: str, arguments: str) -> str:
    """Models reuse call ids, so an id alone does not name a call."""
    return json.dumps([call_id, name, arguments])
