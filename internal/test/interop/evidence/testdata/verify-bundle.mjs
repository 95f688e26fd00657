// @ts-check
// A bundle verifier that follows docs/evidence-format.md step by step, and uses no packages.
// It reads the zip into memory, and does not know ZIP64.
//   node verify-bundle.mjs BUNDLE KEYS [EARLIER_CHECKPOINT] [--passkeys FILE]... [--witness KEY]...
import { createHash, createPublicKey, verify } from "node:crypto";
import { readFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { inflateRawSync } from "node:zlib";
import { checkRules } from "./verify-rules.mjs";
import { checkWitness } from "./verify-witness.mjs";

/** @typedef {{width: number, hash: Buffer}} Subtree */
/** @typedef {{kty: string, crv: string, x: string, kid: string, purpose?: string}} Jwk */

/** @type {(holds: unknown, fault: string) => asserts holds} */
function need(holds, fault) {
  if (!holds) {
    console.log(`not valid: ${fault}`);
    process.exit(1);
  }
}

/** @type {(...parts: Buffer[]) => Buffer} */
const sha256 = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();
/** @type {(bytes: Buffer) => string} */
const digest = (bytes) => `sha256:${sha256(bytes).toString("hex")}`;
/** @type {(left: Buffer, right: Buffer) => Buffer} */
const node = (left, right) => sha256(Buffer.of(1), left, right);
/** @type {(stack: Subtree[]) => Buffer} */
const fold = (stack) => stack.map((s) => s.hash).reduceRight((right, left) => node(left, right));
/** @type {(file: Buffer) => string[]} */
const lines = (file) => file.toString().split("\n").slice(0, -1);

/** @type {(zip: Buffer) => Record<string, Buffer>} */
function unzip(zip) {
  /** @type {Record<string, Buffer>} */
  const files = {};
  const end = zip.lastIndexOf("PK\x05\x06");
  for (let left = zip.readUInt16LE(end + 10), at = zip.readUInt32LE(end + 16); left > 0; left--) {
    const [nameLength, extraLength, commentLength] = [28, 30, 32].map((field) => zip.readUInt16LE(at + field));
    const name = zip.toString("utf8", at + 46, at + 46 + nameLength);
    const header = zip.readUInt32LE(at + 42);
    const start = header + 30 + zip.readUInt16LE(header + 26) + zip.readUInt16LE(header + 28);
    const data = zip.subarray(start, start + zip.readUInt32LE(at + 20));
    need(!(name in files), `${name} is there twice`);
    files[name] = zip.readUInt16LE(at + 10) === 0 ? data : inflateRawSync(data);
    at += 46 + nameLength + extraLength + commentLength;
  }
  return files;
}

const given = parseArgs({
  allowPositionals: true,
  options: { passkeys: { type: "string", multiple: true, default: [] }, witness: { type: "string", multiple: true, default: [] } },
});
const [bundlePath, keysPath, earlierPath] = given.positionals;
/** @type {Jwk[]} */
const keys = JSON.parse(readFileSync(keysPath, "utf8")).keys;

/** @type {(purpose: string, message: Buffer, signature: Buffer, kid?: string) => boolean} */
const signed = (purpose, message, signature, kid) =>
  keys
    .filter((key) => key.kty === "OKP" && key.crv === "Ed25519")
    .filter((key) => (key.purpose ?? purpose) === purpose && (kid ?? key.kid) === key.kid)
    .some((key) => verify(null, message, createPublicKey({ key, format: "jwk" }), signature));

/** @type {(file: Buffer) => {origin: string, size: number, root: Buffer}} */
function openCheckpoint(file) {
  const [origin, size, root, , signatureLine] = lines(file);
  const signature = Buffer.from(signatureLine.split(" ")[2], "base64").subarray(4);
  need(signed("checkpoint", Buffer.from(`${origin}\n${size}\n${root}\n`), signature), "a checkpoint's signature");
  return { origin, size: Number(size), root: Buffer.from(root, "base64") };
}

const files = unzip(readFileSync(bundlePath));

const signature = JSON.parse(files["signature.json"].toString());
need(signature.digest === digest(files["manifest.json"]), "the manifest's digest");
need(signed("manifest", sha256(files["manifest.json"]), Buffer.from(signature.signature, "base64"), signature.key_id), "the manifest's signature");
const manifest = JSON.parse(files["manifest.json"].toString());
need([1, 2].includes(manifest.format_version), "the format version");
const listed = Object.keys(manifest.files);
need(String(Object.keys(files).sort()) === String([...listed, "manifest.json", "signature.json"].sort()), "the set of files");

for (const name of listed) {
  need(files[name].length === manifest.files[name].bytes && digest(files[name]) === manifest.files[name].digest, name);
}

const head = openCheckpoint(files["checkpoint.txt"]);
const earlier = earlierPath ? openCheckpoint(readFileSync(earlierPath)) : undefined;

/** @param {string} line */
function readEntry(line) {
  const parts = /^\{"index":(\d+),"leaf":([^}]*\})(?:,"body":(.*))?\}$/s.exec(line);
  need(parts, "the layout of a line");
  const [, index, leaf, body] = parts;
  need(body === undefined || digest(Buffer.from(body)) === JSON.parse(leaf).digest, `the body of entry ${index}`);
  return { start: Number(index), width: 1, hash: sha256(Buffer.of(0), Buffer.from(leaf)), purged: body === undefined, leaf, body };
}

const entries = lines(files["entries.jsonl"]).map(readEntry);
const brought = lines(files["authority.jsonl"] ?? Buffer.of()).map(readEntry);
const pieces = lines(files["proofs.txt"]).map((line) => {
  const [start, width, hash] = line.split(" ");
  need(Number.isInteger(Math.log2(Number(width))) && Number(start) % Number(width) === 0, `the piece at ${start}`);
  return { start: Number(start), width: Number(width), hash: Buffer.from(hash, "base64") };
});

/** @type {Subtree[]} */
const stack = [];
let position = 0;
let consistent = false;
for (let e = 0, p = 0; e < entries.length || p < pieces.length; ) {
  const next = entries[e]?.start === position ? entries[e++] : pieces[p++];
  need(next?.start === position, `nothing starts at ${position}`);
  position += next.width;
  stack.push(next);
  while (stack.length > 1 && stack[stack.length - 1].width === stack[stack.length - 2].width) {
    const [left, right] = stack.splice(-2);
    stack.push({ width: 2 * left.width, hash: node(left.hash, right.hash) });
  }
  if (position === earlier?.size) consistent = fold(stack).equals(earlier.root);
}
need(position === head.size && fold(stack).equals(head.root), "the root");
need(!earlier || consistent, "the earlier checkpoint");

need(entries.length === manifest.entries, "the number of entries");
need(entries.filter((entry) => entry.purged).length === manifest.purged_entries, "the number of purged entries");
if (manifest.range) {
  const { from, to } = manifest.range;
  need(entries.length === to - from + 1 && entries.every((entry, i) => entry.start === from + i), "the range");
}

const leaves = new Map([...entries, ...pieces].filter((piece) => piece.width === 1).map((piece) => [piece.start, piece.hash]));
need(brought.every((entry) => leaves.get(entry.start)?.equals(entry.hash)), "an entry of authority.jsonl");

const cosignatures = JSON.parse(files["cosignatures.json"]?.toString() ?? "[]");
for (const key of given.values.witness) {
  const { fault, fixed } = checkWitness(key, cosignatures, head, entries.at(-1)?.start ?? 0);
  need(!fault, `${fault}`);
  console.log(fixed);
}

const pinned = given.values.passkeys.flatMap((path) => JSON.parse(readFileSync(path, "utf8")).passkeys);
const { broken, checked, requests } = checkRules(entries, brought, pinned);
need(!broken, `rule_violated: ${broken}`);
console.log(`valid: ${entries.length} entries of ${head.size}, ${checked} of ${requests} requests checked whole`);
