// The official MCP client, by remote control: `mcp_client URL` or `mcp_client COMMAND...`.
// Each line of input is {id, method, params, timeout}. Each line of output is an answer or a notification.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CreateMessageRequestSchema, ElicitRequestSchema, ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const [command = "", ...args] = process.argv.slice(2);
const print = (line: object): void => console.log(JSON.stringify(line));

const client = new Client({ name: "interop", version: "1" }, { capabilities: { sampling: {}, elicitation: { form: {} } } });
client.fallbackNotificationHandler = async ({ method, params }) => print({ method, params });
client.removeNotificationHandler("notifications/progress");
client.setRequestHandler(CreateMessageRequestSchema, () => ({ model: "scripted", role: "assistant", content: { type: "text", text: "sampled" } }));
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { name: "Elicited" } }));
const requestInit = { headers: { authorization: `Bearer ${process.env.COUNTERSIGN_API_KEY}` } };
await client.connect(
  command.startsWith("http://")
    ? new StreamableHTTPClientTransport(new URL(command), { requestInit })
    : new StdioClientTransport({ command, args, env: process.env as Record<string, string> }),
);
print({ id: 0, result: [client.getServerVersion(), client.getServerCapabilities(), client.getInstructions()] });

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params, timeout } = JSON.parse(line);
  client.request({ method, params }, ResultSchema, { timeout }).then(
    (result) => print({ id, result }),
    (error: Error) => print({ id, result: error.message }),
  );
}
await client.close();
console.log("closed");
