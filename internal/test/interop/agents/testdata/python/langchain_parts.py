import json
import pickle
from typing import Annotated, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import InjectedToolCallId
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from script import calls_after, lookup, prompt, refund, saved


class ScriptedModel(BaseChatModel):
    """Makes the scripted calls, and then repeats every tool result that it was given."""

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **options: Any) -> "ScriptedModel":
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        results = [message.text for message in messages if message.type == "tool"]
        calls = [{"id": c["id"], "name": c["name"], "args": json.loads(c["arguments"])} for c in calls_after(len(results))]
        reply = AIMessage("I will see to it." if calls else "\n".join(results), tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def note(order: int, amount: int, call_id: Annotated[str, InjectedToolCallId]) -> Command[Any]:
    """Change the state: beside the result, add a message."""
    result = ToolMessage(f"noted ACCT{order}", tool_call_id=call_id)
    return Command(update={"messages": [result, HumanMessage("the state was updated")]})


model = ScriptedModel()
tools: list[Any] = [lookup, refund, note]
messages: list[Any] = [{"role": "user", "content": prompt}]
checkpointer = InMemorySaver()
_stores: list[Any] = [checkpointer.storage, checkpointer.writes, checkpointer.blobs]
if saved.exists():
    for store, content in zip(_stores, pickle.loads(saved.read_bytes()), strict=True):
        store.update(content)


def finish(result: dict[str, Any]) -> None:
    if paused := "__interrupt__" in result:
        saved.write_bytes(pickle.dumps([dict(store) for store in _stores]))
    print("paused" if paused else "\n".join(message.text for message in result["messages"]))
