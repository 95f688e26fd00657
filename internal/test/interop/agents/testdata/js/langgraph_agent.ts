import { CountersignToolNode } from "@countersign-desk/client/langchain";
import { waitForDecisions } from "@countersign-desk/client/langchain";
import { Command, MessagesAnnotation, StateGraph } from "@langchain/langgraph";
import { toolsCondition } from "@langchain/langgraph/prebuilt";
import { checkpointer, finish, messages, model, tools } from "./langchain_parts.js";
import { starting } from "./script.js";

const builder = new StateGraph(MessagesAnnotation)
  .addNode("model", async (state) => ({ messages: [await model.invoke(state.messages)] }))
  .addEdge("__start__", "model")
  .addConditionalEdges("model", toolsCondition);
builder.addNode("tools", new CountersignToolNode(tools));
const graph = builder.addEdge("tools" as "model", "model").compile({ checkpointer });

const config = { configurable: { thread_id: "s-41", requested_by: "maker@example.com" } };
if (!starting) await waitForDecisions(graph, config);
// Whatever the resume value says, only the server's decisions count.
finish(await graph.invoke(starting ? { messages } : new Command({ resume: { type: "approve" } }), config));
