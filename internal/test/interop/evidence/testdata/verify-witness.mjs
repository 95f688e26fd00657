// @ts-check
// The section "Witnesses" of docs/evidence-format.md, for Ed25519 keys.
import { createHash, createPublicKey, verify } from "node:crypto";

/** @typedef {{origin: string, size: number, root: Buffer}} Checkpoint */
/** @typedef {{checkpoint: string, consistency: string[]}} Cosignature */

/** @type {(...parts: Buffer[]) => Buffer} */
const sha256 = (...parts) => createHash("sha256").update(Buffer.concat(parts)).digest();
/** @type {(left: Buffer, right: Buffer) => Buffer} */
const node = (left, right) => sha256(Buffer.of(1), left, right);

/**
 * RFC 9162, section 2.1.4.2.
 * @type {(smaller: Checkpoint, larger: Checkpoint, proof: Buffer[]) => boolean}
 */
function consistent(smaller, larger, proof) {
  if (smaller.size === larger.size) return proof.length === 0 && smaller.root.equals(larger.root);
  if (proof.length === 0) return false;
  let [a, b] = [BigInt(smaller.size - 1), BigInt(larger.size - 1)];
  const [first, ...path] = (a & (a + 1n)) === 0n ? [smaller.root, ...proof] : proof;
  const climb = () => ([a, b] = [a >> 1n, b >> 1n]);
  while (a & 1n) climb();
  let [then, now] = [first, first];
  for (const hash of path) {
    if (b === 0n) return false;
    if (a & 1n || a === b) {
      [then, now] = [node(hash, then), node(hash, now)];
      while (a !== 0n && !(a & 1n)) climb();
    } else {
      now = node(now, hash);
    }
    climb();
  }
  return b === 0n && then.equals(smaller.root) && now.equals(larger.root);
}

/** @type {(key: string, carried: Cosignature[], head: Checkpoint, lastIndex: number) => {fault?: string, fixed?: string}} */
export function checkWitness(key, carried, head, lastIndex) {
  const [name, , ...encoded] = key.split("+");
  const raw = Buffer.from(encoded.join("+"), "base64").subarray(1);
  const hint = sha256(Buffer.from(`${name}\n`), Buffer.of(4), raw).subarray(0, 4);
  const publicKey = createPublicKey({ key: { kty: "OKP", crv: "Ed25519", x: raw.toString("base64url") }, format: "jwk" });

  for (const { checkpoint, consistency } of carried) {
    const [origin, size, root, , ...lines] = checkpoint.split("\n");
    const signature = lines
      .filter((line) => line.startsWith(`— ${name} `))
      .map((line) => Buffer.from(line.split(" ")[2], "base64"))
      .find((bytes) => bytes.subarray(0, 4).equals(hint));
    if (!signature) continue;
    const seconds = signature.readBigUInt64BE(4);
    const message = Buffer.from(`cosignature/v1\ntime ${seconds}\n${origin}\n${size}\n${root}\n`);
    if (!verify(null, message, publicKey, signature.subarray(12))) return { fault: "signature_invalid" };
    if (origin !== head.origin) return { fault: "not_witnessed" };

    const seen = { origin, size: Number(size), root: Buffer.from(root, "base64") };
    const [smaller, larger] = seen.size <= head.size ? [seen, head] : [head, seen];
    const proof = consistency.map((hash) => Buffer.from(hash, "base64"));
    if (!consistent(smaller, larger, proof)) return { fault: "witness_contradicted" };
    if (lastIndex >= smaller.size) return { fault: "not_witnessed" };
    return { fixed: `${name} had fixed history up to entry ${smaller.size - 1} by ${new Date(Number(seconds) * 1000).toISOString()}` };
  }
  return { fault: "not_witnessed" };
}
