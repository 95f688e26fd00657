import type { Attachment } from "./wire.js";

const latestTurns = 6;
const maxTurnLength = 4000;

/** One message. `content` is a string, or a list of blocks of which those with `text` count. */
export interface Turn {
  role: string;
  content: unknown;
}

/**
 * The evidence that shows a reviewer why the agent acts: the user's opening request, the latest turns, and
 * whether some are missing between them. The request page knows each by its title.
 */
export function conversation(messages: Turn[]): Attachment[] {
  const turns = messages
    .filter(({ role }) => role === "user" || role === "assistant")
    .map(({ role, content }) => ({ role, text: textOf(content) }))
    .filter(({ text }) => text.trim());
  const opening = turns.find(({ role }) => role === "user");
  const others = turns.filter((turn) => turn !== opening);
  const evidence = opening ? [{ title: "The user's opening request", content: shorten(opening.text) }] : [];
  if (others.length > latestTurns) evidence.push({ title: "Missing turns", content: "" });
  for (const { role, text } of others.slice(-latestTurns))
    evidence.push({ title: role === "user" ? "User" : "Agent", content: shorten(text) });
  return evidence;
}

function textOf(content: unknown): string {
  if (Array.isArray(content))
    return content
      .map((block) => textOf(block?.text ?? block))
      .join("\n")
      .trim();
  return typeof content === "string" ? content : "";
}

function shorten(text: string): string {
  const kept = text.slice(0, maxTurnLength).toWellFormed();
  return text.length > maxTurnLength ? `${kept}… [${text.length - maxTurnLength} more characters]` : kept;
}
