// @ts-check
// Prints, for each line of a file, whether ajv finds that it meets a schema.
//   node validate.mjs SCHEMA DOCUMENTS
import { readFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";
import addFormats from "ajv-formats";

const [schema, documents] = process.argv.slice(2).map((path) => readFileSync(path, "utf8"));
const validate = addFormats(new Ajv({ strict: true })).compile(JSON.parse(schema));
for (const line of documents.trim().split("\n")) {
  console.log(validate(JSON.parse(line)) ? "valid" : `invalid ${JSON.stringify(validate.errors)}`);
}
