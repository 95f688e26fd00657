import { Client } from "@countersign-desk/client";
import { perform } from "./script.js";

const args = { order: 9007199254740993n, amount: 20 };
const refund = (permitted: typeof args): string => perform("refund", permitted);

const receipt = await new Client().run({ session_id: "s-41" }, "refund", args, refund);
console.log(receipt);
