// @ts-check
// Writes each item of every webhook that the Standard Webhooks library verifies as a line of a file.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

/** @typedef {{data: {leaf?: {recorded_at: string}}[]}} Payload */

const [address, output] = process.argv.slice(2);
const [host, port] = address.split(":");
const verifier = new Webhook(process.env.WEBHOOK_SECRET ?? "");

createServer(async (request, response) => {
  try {
    const headers = /** @type {Record<string, string>} */ (request.headers);
    const { data } = /** @type {Payload} */ (verifier.verify(await text(request), headers));
    appendFileSync(output, data.map((item) => `${Date.parse(item.leaf?.recorded_at ?? "")} ${JSON.stringify(item)}\n`).join(""));
  } catch {
    response.statusCode = 401;
  }
  response.end();
}).listen(Number(port), host);
