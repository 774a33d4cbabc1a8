import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as s from "./support.mjs";

const page = readFileSync(join(s.root, "docs/node.md"), "utf8");
const examples = [...page.matchAll(/^```js\n(.*?)^```/gms)];
assert.ok(examples.length > 0);

for (const { 1: source, index } of examples) {
  const line = page.slice(0, index).split("\n").length;
  test(`the example at docs/node.md:${line} prints what it says`, async (t) => {
    const promised = [...source.matchAll(/\/\/ => (.*)/g)].map((match) => match[1]);
    assert.equal(await s.runModule(s.newStore(t), source), promised.join("\n"));
  });
}
