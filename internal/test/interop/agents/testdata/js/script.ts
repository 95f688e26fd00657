// What the test programs share: the calls that the model makes, and the log of what really ran.
// A program runs in its test's folder, as `PROGRAM start` or `PROGRAM resume`.

import { appendFileSync, readFileSync } from "node:fs";
import { z } from "zod";

export interface ScriptedCall {
  id: string;
  name: string;
  arguments: string;
}

export const starting = process.argv[2] === "start";
export const prompt = "Please refund my two orders.";
export const toolNames = ["lookup", "refund", "crash"];
export const parameters = z.object({ order: z.number(), amount: z.number() });

/** The calls that follow this many tool results: none once the script has ended. */
export function callsAfter(results: number): ScriptedCall[] {
  let made = 0;
  for (const turn of JSON.parse(readFileSync("script.json", "utf8")) as ScriptedCall[][]) {
    if (made === results) return turn;
    made += turn.length;
  }
  return [];
}

export function perform(name: string, { order, amount }: { order: number | bigint; amount: number }): string {
  appendFileSync("ran.log", `${name} ${order} ${amount}\n`);
  if (name === "crash") throw new Error("the printer is on fire");
  return `${name} of ${order} done`;
}
