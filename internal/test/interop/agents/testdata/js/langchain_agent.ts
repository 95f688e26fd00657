import { countersignMiddleware, waitForDecisions } from "@countersign-desk/client/langchain";
import { createAgent } from "langchain";
import { checkpointer, finish, messages, model, tools } from "./langchain_parts.js";
import { starting } from "./script.js";

const agent = createAgent({ model, tools, checkpointer, middleware: [countersignMiddleware()] });
const config = { configurable: { thread_id: "s-41", requested_by: "maker@example.com" } };
let result: Parameters<typeof finish>[0];
if (starting) {
  result = await agent.invoke({ messages }, config);
} else {
  await waitForDecisions(agent, config);
  result = await agent.invoke(null, config);
}
finish(result);
