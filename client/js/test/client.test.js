// These tests script the faults that a real server does not show on demand. `make interop` uses the real one.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { Client, conversation } from "../dist/index.js";
import { parse, recordable, stringify } from "../dist/json.js";
import { proxyFor } from "../dist/proxy.js";

/** @typedef {[status: number, body: string] | "hang up"} Step */

const pending = '{"id":"req_1","status":"pending","url":"http://desk/req_1","expires_at":"2999-01-01T00:00:00Z"}';
/** @type {(body: string) => Step} */
const ok = (body) => [200, body];
const allowed = ok('{"decision":"ALLOW","action_id":"act_1"}');
const held = ok(`{"decision":"REQUIRE_APPROVAL","request":${pending}}`);
const approved = ok('{"id":"req_1","status":"decided","decision":"approved"}');
const claimed = ok('{"action_id":"act_1","input":{"tool_name":"pay","arguments":{"account":9007199254740993}}}');

/**
 * Runs a tool against a server that answers each request with the next step.
 * @param {Step[]} steps
 * @param {{ args?: object } & import("../dist/index.js").ClientOptions} options
 */
async function pay(steps, { args = { account: 9007199254740993n }, ...options } = {}) {
  /** @type {{ key: unknown, body: string }[]} */
  const log = [];
  const server = createServer(async (request, response) => {
    const step = steps[Math.min(log.length, steps.length - 1)] ?? "hang up";
    log.push({ key: request.headers["idempotency-key"], body: await text(request) });
    if (step === "hang up") response.destroy();
    else response.writeHead(step[0], { location: "/elsewhere" }).end(step[1]);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  const client = new Client({ url: `http://127.0.0.1:${port}/`, apiKey: "key\n", ...options });
  /** @type {object[]} */
  const ran = [];
  const tool = (/** @type {object} */ given) => {
    ran.push(given);
    return given;
  };
  const result = await client.run({ session_id: "s" }, "pay", args, tool).catch((error) => error);
  server.close().closeAllConnections();
  return { result, ran, log };
}

test("a claim whose answer is lost is repeated under its key", async () => {
  const { result, ran, log } = await pay([held, [502, "Bad Gateway"], approved, "hang up", claimed, allowed]);
  assert.deepEqual(ran, [{ account: 9007199254740993n }]);
  assert.deepEqual(result, ran[0]);
  assert.deepEqual(log[3], log[4]);
  assert.ok(log[3]?.key && log[3].key !== log[0]?.key);
  assert.match(log[5]?.body ?? "", /"action_id":"act_1","response":\{"account":9007199254740993\}/);
});

test("nothing but a clear permission runs the tool", async () => {
  /** @type {Step[][]} */
  const scripts = [
    [ok("<html>")],
    [ok("{}")],
    [ok('{"decision":"REDACT"}')],
    [ok('{"decision":"REQUIRE_APPROVAL"}')],
    [[307, ""], allowed],
    [[401, '{"code":"unauthorized"}'], allowed],
    [[503, "{}"]],
    ["hang up"],
    [held, ok('{"status":"decided"}'), claimed],
    [held, approved, ok("{}")],
  ];
  for (const steps of scripts) {
    const { result, ran } = await pay(steps, { patienceMs: 60 });
    assert.deepEqual([result.outcome, ran], ["failed", []], JSON.stringify(steps));
  }
});

test("the model can tell rejected, expired and still waiting apart", async () => {
  for (const { request, words } of [
    { request: '{"status":"decided","decision":"rejected","comment":"Too much."}', words: /rejected.*Too much\. The/ },
    { request: '{"status":"expired","decision":"expired"}', words: /expired/ },
    {
      request: '{"status":"decided","decision":"rejected","reason_code":"needs_information","comment":"Why?"}',
      words: /has a question: Why\?.*call again/,
    },
    { request: pending, words: /still waiting.*desk\/req_1/ },
  ]) {
    const { result, ran } = await pay([held, ok(request)], { maxWaitMs: 0 });
    assert.match(result.message, words);
    assert.deepEqual(ran, []);
  }
});

test("the tool gets redacted arguments, and the caller a redacted result", async () => {
  const { result, ran } = await pay([
    ok('{"decision":"REDACT","input":{"arguments":{"account":"***"}}}'),
    ok('{"decision":"REDACT","input":{"response":"gone"}}'),
  ]);
  assert.deepEqual([ran, result], [[{ account: "***" }], "gone"]);
});

test("a redaction that changes nothing is none", async () => {
  const same = '{"tool_name":"pay","action_id":"act_1","response":{"on":"1970-01-01T00:00:00.000Z"}}';
  const { result } = await pay([allowed, ok(`{"decision":"REDACT","input":${same}}`)], { args: { on: new Date(0) } });
  assert.deepEqual(result, { on: new Date(0) });
});

test("only a client that can ask its user takes CONFIRM", async () => {
  const ask = ok('{"decision":"CONFIRM","reason":"Sure?","input":{"arguments":{"account":"***"}}}');
  const unable = await pay([ask]);
  assert.deepEqual([unable.result.outcome, unable.ran], ["failed", []]);
  assert.doesNotMatch(unable.log[0]?.body ?? "", /can_confirm/);
  const declined = await pay([ask], { confirm: async () => false });
  assert.deepEqual([declined.result.outcome, declined.ran], ["declined", []]);
  assert.match(declined.log[0]?.body ?? "", /"can_confirm":true/);
  const { ran } = await pay([ask, allowed], { confirm: (call, why) => why === "Sure?" && /\*/.test(stringify(call)) });
  assert.deepEqual(ran, [{ account: "***" }]);
});

test("NO_PROXY exempts domains, ports and ranges, and this machine is always exempt", () => {
  const env = { https_proxy: "proxy:3128", NO_PROXY: ".corp.example, gate.example:8443,10.0.0.0/8" };
  const proxied = (/** @type {string} */ host) => proxyFor(new URL(`https://${host}`), env)?.host === "proxy:3128";
  const direct = ["a.corp.example", "corp.example", "gate.example:8443", "10.1.2.3", "localhost", "127.0.0.1", "[::1]"];
  assert.deepEqual(direct.filter(proxied), []);
  assert.ok(["xcorp.example", "gate.example", "11.1.2.3"].every(proxied));
});

test("a result that cannot be recorded is withheld, and the run is reported", async () => {
  const { result, log } = await pay([allowed, [413, '{"code":"limit_exceeded","detail":"Too large."}'], allowed]);
  assert.match(result.message, /ran, so do not repeat it/);
  assert.match(log[2]?.body ?? "", /could not be recorded: Too large/);
});

test("arguments that JSON would misrepresent are never sent", async () => {
  for (const value of [2 ** 53, Number.NaN, new Map([["to", "someone"]])]) {
    const { result, log } = await pay([allowed], { args: { value } });
    assert.deepEqual([result.outcome, log], ["failed", []]);
  }
});

test("integers of any length keep their digits, and text that looks like one stays text", () => {
  for (let digits = "9"; digits.length < 60; digits += (digits.length * 7) % 10) {
    const json = `{"${digits}":[-${digits},"${digits}","\\"${digits}\\\\",0.5,1e+30]}`;
    assert.equal(stringify(parse(json)), json);
  }
});

test("evidence has the opening request and the latest turns", () => {
  const later = [..."1234567"].map((text) => ({ role: "assistant", content: [{ type: "text", text }] }));
  const [opening, ...latest] = conversation([
    { role: "system", content: "rules" },
    { role: "user", content: "x".repeat(4002) },
    ...later,
  ]);
  assert.match(opening?.content ?? "", /^x{4000}… \[2 more characters\]$/);
  const shown = latest.map(({ title, content }) => title + content).join();
  assert.equal(shown, "Missing turns,Agent2,Agent3,Agent4,Agent5,Agent6,Agent7");
});

test("the record of a result leaves nothing out", () => {
  assert.deepEqual(recordable({ cards: new Map([["a", new Set(["4111"])]]) }), { cards: [["a", ["4111"]]] });
  const circular = { a: { b: { c: { text: `${"x".repeat(20_000)}4111` } } }, self: {} };
  circular.self = circular;
  assert.match(String(recordable(circular)), /x4111/);
});
