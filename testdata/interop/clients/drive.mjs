// Calls the example's functions for a test: a line of JSON in, and a line out.

import { createInterface } from "node:readline";
import * as example from "./javascript.mjs";

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...args] = JSON.parse(line);
  const reply = await example[name](...args).then(
    (result) => ({ result }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(reply));
}
