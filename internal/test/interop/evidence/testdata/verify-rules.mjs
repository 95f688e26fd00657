// @ts-check
// "Checking the rules" of docs/evidence-format.md, section by section.
import { createHash, createPublicKey, verify } from "node:crypto";

/** @typedef {Record<string, any>} Json */
/** @typedef {{start: number, leaf: string, body?: string}} Line */
/** @typedef {{index: number, at: number}} Place */

class Broken extends Error {}

/** @type {(holds: unknown, rule: string) => asserts holds} */
function need(holds, rule) {
  if (!holds) throw new Broken(rule);
}

/** @type {(bytes: Buffer | string) => Buffer} */
const sha256 = (bytes) => createHash("sha256").update(bytes).digest();
/** @type {(name?: string) => string} */
const handle = (name = "") => name.trim().toLowerCase().replaceAll("ς", "σ");
/** @type {Record<string, number>} */
const units = { d: 864e5, h: 36e5, m: 6e4, s: 1e3, ms: 1, µs: 1e-3, ns: 1e-6 };
/** @type {(text?: string) => number} */
const millis = (text = "") => [...text.matchAll(/([\d.]+)([^\d.]+)/g)].reduce((sum, [, n, unit]) => sum + Number(n) * units[unit], 0);
/** @type {(rules: Json[], name: string) => number} */
function shortest(rules, name) {
  const set = rules.map((rule) => millis(rule[name])).filter(Boolean);
  return set.length > 0 ? Math.min(...set) : 0;
}

/** @type {Map<string, Json>} */
const grants = new Map();
/** @type {Map<string, Json>} */
const enrolled = new Map();
/** @type {Set<string>} */
const deactivated = new Set();
/** @type {Json[]} */
let pinned = [];
/** @type {Set<number>} */
const shown = new Set();
/** @type {Map<string, Json>} */
const requests = new Map();
/** @type {Json} */
let lastEvidence = {};
let termsSeen = false;

/** @type {(grant: Json) => string} */
const nameOf = ({ role, kind, value }) => JSON.stringify([role, kind, value]);
/** @type {(index: number) => boolean} */
const lacks = (index) => index >= 0 && !shown.has(index);

/** @type {(record: Json) => void} */
function takeChange({ change, grant, passkey, user_id: person }) {
  if (change === "grant_added") grants.set(nameOf(grant), grant);
  if (change === "grant_removed") grants.delete(nameOf(grant));
  if (change === "passkey_enrolled") enrolled.set(`${person} ${passkey.id}`, { ...passkey, user_id: person });
  if (change === "passkey_removed") enrolled.delete(`${person} ${passkey.id}`);
  if (change === "person_deactivated") deactivated.add(person);
  if (change === "person_reactivated") deactivated.delete(person);
}

/** @type {(id: string) => Json} */
function requestOf(id) {
  const r = requests.get(id) ?? { id, sight: "whole", last: -1, escalations: [], approvals: [], nonces: [], uses: 0 };
  requests.set(id, r);
  return r;
}

/** @type {(r: Json, index: number) => void} */
function follow(r, index) {
  if (r.sight !== "whole" || (index === r.last && index >= 0)) return;
  need(index > r.last && lacks(index), "the chain");
  r.sight = "partly";
}

/** @type {(r: Json, place: Place, step: Json) => void} */
function connect(r, { index, at }, { what, terms, previous_index: previous = 0, at: stated }) {
  need(what !== "opened" || r.last < 0, "one opening");
  if (!terms && !previous && r.last < 0 && !termsSeen) r.sight = "old";
  else if (what === "opened") {
    need(terms, "the terms");
    termsSeen = true;
    r.terms = { barred: [], escalated: {}, ...terms };
  } else {
    need(previous < index, "the chain");
    follow(r, previous);
  }
  need(r.sight === "old" || Date.parse(stated) === at, "the step's time");
}

/** @type {(r: Json, place: Place, step: Json) => void} */
function show(r, { index, at }, step) {
  if (r.sight === "whole" && lacks(index - 1)) r.sight = "partly";
  if (r.sight !== "whole") return;
  const e = lastEvidence;
  need(!r.event && e.index === index - 1 && e.request_id === r.id && e.digest === step.evidence_digest && e.rules?.length, "the evidence");
  Object.assign(r, { evidence: e, approvals: [], deadline: Math.min(r.deadline ?? Infinity, at + shortest(e.rules, "expires_in")) });
}

/** @type {(person: string, place: Place) => Json[]} */
const pinnedAt = (person, { index, at }) =>
  pinned.filter((key) => key.user_id === person && (index > key.enrolled_index || at > Date.parse(key.enrolled_at)) && !(index > key.removed_index));

/** @type {(ballot: Json, keys: Json[]) => boolean} Whether the signature also counts as a fresh sign-in. */
function checkAssertion({ request_id: id, evidence_digest: digest, authority_reference: glass, standing, passkey }, keys) {
  const key = keys.find((candidate) => candidate.id === passkey.key_id);
  need(key, "the passkey");
  const [data, clientData, signature] = ["authenticator_data", "client_data_json", "signature"].map((name) => Buffer.from(passkey[name], "base64"));
  const statement = ["countersign approval v1", id, digest, glass ? "break_glass" : "approved", standing?.for ?? "", standing?.uses ?? 0, passkey.nonce];
  const client = JSON.parse(clientData.toString());
  need(client.type === "webauthn.get" && client.origin === key.origin && !client.crossOrigin, "the client data");
  need(client.challenge === sha256(`${statement.join("\n")}\n`).toString("base64url"), "the challenge");
  need(data.length >= 37 && data.subarray(0, 32).equals(sha256(new URL(key.origin).hostname)) && data[32] & 1, "the authenticator data");
  const publicKey = createPublicKey({ key: Buffer.from(key.public_key, "base64"), format: "der", type: "spki" });
  const hash = publicKey.asymmetricKeyType === "ed25519" ? null : "sha256";
  need(verify(hash, Buffer.concat([data, sha256(clientData)]), publicKey, signature), "the signature");
  return Boolean(key.counts_as_fresh_login && data[32] & 4);
}

/** @type {(r: Json, place: Place, ballot: Json) => boolean} */
function checkSignature(r, place, ballot) {
  const own = [...enrolled.values()].filter((key) => key.user_id === ballot.by.id);
  if (!ballot.passkey) {
    need(own.length + pinnedAt(ballot.by.id, place).length === 0, "a signature");
    return false;
  }
  need(!r.nonces.includes(ballot.passkey.nonce), "a nonce once");
  r.nonces.push(ballot.passkey.nonce);
  const fresh = checkAssertion(ballot, own);
  return pinned.some((key) => key.user_id === ballot.by.id) ? checkAssertion(ballot, pinnedAt(ballot.by.id, place)) : fresh;
}

/** @type {(ballot: Json) => void} */
function checkRoles({ by, voter }) {
  need(voter && !deactivated.has(by.id), "an active voter");
  /** @type {(grant: Json) => boolean} */
  const covers = ({ kind, value }) =>
    kind === "group" || (kind === "email" && handle(value) === handle(by.email)) || (kind === "subject" && value === voter.subject);
  for (const role of by.roles) {
    need(voter.grants.some((/** @type {Json} */ grant) => grant.role === role && covers(grant) && grants.has(nameOf(grant))), "a grant");
  }
}

/** @type {(r: Json, ballot: Json) => boolean} */
function isMaker({ terms, evidence }, { by, voter }) {
  const handles = [...voter.handles, handle(by.email), handle(voter.subject)].filter(Boolean);
  const names = [by.id, ...handles];
  const groups = voter.grants.filter((/** @type {Json} */ grant) => grant.kind === "group");
  const grantees = [`subject:${voter.subject}`, ...handles.map((name) => `email:${name}`), ...groups.map((/** @type {Json} */ grant) => `group:${grant.value}`)];
  /** @type {(maker: Json) => boolean} */
  const namesThem = ({ part, name }) => (part === "grantee" ? grantees.includes(name) : ["owner", "requested_by"].includes(part) && names.includes(handle(name)));
  return names.some((name) => terms.makers.includes(name)) || evidence.makers.some(namesThem);
}

/** @type {(r: Json, place: Place, ballot: Json) => void} */
function takeBallot(r, place, ballot) {
  const { what, by, authority_reference: glass } = ballot;
  need(!r.event && (by || what === "escalated"), "a ballot before the end");
  if (what === "escalated") r.escalations.push(ballot.role);
  if (!by) return;
  if (ballot.voter || r.sight !== "old") checkRoles(ballot);
  const verified = what === "approved" && checkSignature(r, place, ballot);
  if (r.sight !== "whole") return;

  /** @type {Json[]} */
  const rules = r.evidence.rules;
  need(ballot.evidence_digest === r.evidence.digest && place.at <= r.deadline, "a ballot on the evidence, in time");
  need(!isMaker(r, ballot) && !r.terms.barred.includes(by.id), "no maker");
  need(by.roles.includes(glass ? "override" : r.evidence.change ? "admin" : "reviewer"), "the right to decide");
  need(!glass || (ballot.reason_code && rules.every((rule) => rule.override)), "break-glass");
  if (what === "escalated") {
    r.terms.barred.push(by.id);
    r.approvals = r.approvals.filter((/** @type {Json} */ earlier) => earlier.by.id !== by.id);
  }
  if (what !== "approved") return;
  r.approvals.push(ballot);
  for (const rule of rules) {
    need(!rule.passkey || ballot.passkey, "passkey");
    need(!rule.fresh_login || verified || place.at - Date.parse(by.auth_time) <= millis(rule.fresh_login) + 1, "fresh_login");
  }
}

/** @type {(r: Json, approvals: Json[]) => boolean} */
function meets({ evidence, escalations, terms }, approvals) {
  /** @type {(role: string) => number} */
  const holders = (role) => new Set(approvals.filter(({ by }) => by.roles.includes(role)).map(({ by }) => by.id)).size;
  /** @type {Json[]} */
  const rules = evidence.rules;
  /** @type {(rule: Json) => string[]} */
  const rolesFor = (rule) => [
    rule.role,
    escalations.includes(rule.escalate_to) && rule.escalate_to,
    (evidence.appeal || evidence.rounds?.length) && terms.escalated[rule.rule],
  ];
  return (
    rules.every((rule) => rolesFor(rule).some((role) => holders(role) >= Math.max(rule.approvals, 1))) &&
    escalations.every((/** @type {string} */ role) => holders(role) > 0 || rules.some((rule) => rule.role === role))
  );
}

/** @type {(r: Json, place: Place, record: Json) => void} */
function takeEvent(r, place, { event }) {
  need(!r.event, "one event");
  const [approved, reviewer] = [event.decision === "approved", event.reviewer?.id];
  Object.assign(r, { event, approved, decidedAt: place.at });
  if (r.last !== place.index - 1) {
    need(!approved || pinnedAt(reviewer, place).length === 0, "the signed ballot");
    return follow(r, place.index - 1);
  }
  const glass = Boolean(r.step.authority_reference);
  need(event.request_id === r.id && event.decision === r.step.what && Boolean(event.override) === glass, "the event's decision");
  need(!(approved || event.decision === "rejected") || reviewer === r.step.by.id, "the event's reviewer");
  need(!approved || event.presented_evidence_digest === r.step.evidence_digest, "the ballot's evidence");
  need(Date.parse(event.requested_at) <= Date.parse(event.decided_at) && Date.parse(event.decided_at) <= place.at, "the event's times");
  if (r.sight !== "whole") return;
  need(event.presented_evidence_digest === r.evidence.digest, "the event's evidence");
  need(!approved || glass || meets(r, r.approvals), "every rule met");
}

/** @type {(r: Json) => void} */
function checkApproved(r) {
  if (r.sight === "whole" && !r.event && r.step?.what === "approved" && lacks(r.last + 1)) r.sight = "partly";
  need((r.approved || !(r.event || r.sight === "whole")) && !r.revoked, "an approval");
}

/** @type {(r: Json, place: Place, claim: Json) => void} */
function takeClaim(r, { at }, claim) {
  need(!r.claimed, "one claim");
  checkApproved(r);
  if (r.sight !== "whole") return;
  need(claim.evidence_digest === r.evidence.digest && at <= r.decidedAt + shortest(r.evidence.rules, "claim_within"), "the claim");
}

/** @type {(r: Json, place: Place, step: Json) => void} */
function takeStep(r, place, step) {
  connect(r, place, step);
  if (["opened", "edited"].includes(step.what)) show(r, place, step);
  if (["approved", "rejected", "escalated"].includes(step.what)) takeBallot(r, place, step);
  if (step.what === "claimed") takeClaim(r, place, step);
  if (["claimed", "revoked", "standing_ended"].includes(step.what)) r[step.what] = true;
  Object.assign(r, { last: place.index, step });
}

/** @type {(r: Json, place: Place, call: Json) => void} */
function takeUse(r, { index, at }, call) {
  if (r.last < 0 && r.sight === "whole") {
    const [first] = call.metadata.ballots ?? [];
    need(first < index && lacks(first), "a request behind the use");
    r.sight = "partly";
  }
  r.uses++;
  checkApproved(r);
  need(!r.standing_ended, "a standing approval in force");
  if (r.sight !== "whole") return;
  const e = r.evidence;
  need(call.agent_id === e.agent_id && call.session_id === e.session_id && call.input.tool_name === e.action?.input.tool_name, "a like call");
  need(!r.event.override && !e.appeal && !e.edits?.length, "a plain approval");
  /** @type {(length?: string, uses?: number) => boolean} */
  const covers = (length, uses = 0) => r.uses <= uses && at <= r.decidedAt + millis(length);
  need(e.rules.every((/** @type {Json} */ { standing }) => covers(standing?.up_to, standing?.uses)), "the rules' scope");
  need(meets(r, r.approvals.filter((/** @type {Json} */ { standing }) => covers(standing?.for, standing?.uses))), "the approvers' scope");
}

/** @type {Record<string, (r: Json, place: Place, record: Json) => void>} */
const takers = { request: takeStep, ballot: takeStep, claim: takeStep, outcome: takeStep, event: takeEvent, audit: takeUse };

/** @type {(entries: Line[], brought: Line[], pins: Json[]) => {broken?: string, checked?: number, requests?: number}} */
export function checkRules(entries, brought, pins) {
  pinned = pins;
  let [latest, next] = [0, 0];
  /** @type {Json | undefined} */
  let ending;
  for (const { start: index, leaf, body } of entries) {
    while (brought[next]?.start < index) takeChange(JSON.parse(brought[next++].body ?? "").record);
    if (body === undefined) continue;
    shown.add(index);
    const [{ kind, recorded_at: recordedAt }, { record, source }] = [JSON.parse(leaf), JSON.parse(body)];
    const at = Date.parse(recordedAt);
    let id = kind === "audit" ? source.type === "gate" && record.metadata?.standing_approval : record.request_id;
    try {
      if (kind === "change") takeChange(record);
      if (kind === "evidence") {
        const document = body.slice('{"record":'.length, body.lastIndexOf(',"salt":"'));
        lastEvidence = { ...record, index, digest: `sha256:${sha256(document).toString("hex")}` };
      }
      need(at >= latest || !(id && (takers[kind] || kind === "evidence")), "times run forwards");
      if (id) takers[kind]?.(requestOf(id), { index, at }, record);
      id = ending?.id;
      need(!ending || index !== ending.last + 1 || ending.event, "an event");
    } catch (error) {
      if (error instanceof Broken) return { broken: `request ${id}: ${error.message}` };
      throw error;
    }
    ending = takers[kind] === takeStep && ["rejected", "expired", "cancelled"].includes(record.what) ? requestOf(record.request_id) : undefined;
    latest = Math.max(latest, at);
  }
  return { checked: [...requests.values()].filter((r) => r.sight === "whole").length, requests: requests.size };
}
