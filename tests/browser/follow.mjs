// Follows a table by several selections. Each line of input moves them, and says what they must hold.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../../bindings/browser/dist/client/index.js";

const [url, token, table, kind, selections] = process.argv.slice(2);
const client = new Client(url, { token });

const followers = JSON.parse(selections).map((selection) => {
  const follower = { selection, count: 0 };
  follower.subscription = client.subscribe(table, {
    ...selection,
    minIntervalMs: 0,
    onUpdate(update) {
      follower.count = update.isSnapshot ? 0 : follower.count;
      follower.count += update.added.length - update.removed.length;
      assert.equal(follower.count, update.rows.length);
      follower.update = update;
    },
  });
  return follower;
});

const text = (value) =>
  JSON.stringify(value, (_, part) => (typeof part === "bigint" ? Number(part) : part));

/** The rows of a keyed table have an order only within a viewport. */
const viewer =
  (selection) =>
  ({ first, tableRows, rows = [] } = {}) => {
    const texts = rows.map(text);
    return text([first, tableRows, kind === "keyed" && !selection.rows ? texts.sort() : texts]);
  };

for await (const line of createInterface({ input: process.stdin })) {
  for (const [index, { selection, expected }] of JSON.parse(line).entries()) {
    const [follower, view] = [followers[index], viewer(selection)];
    if (text(selection) !== text(follower.selection)) follower.subscription.select(selection);
    follower.selection = selection;
    assert.equal(view(await client.snapshot(table, selection)), view(expected));
    const deadline = Date.now() + 60_000;
    while (view(follower.update) !== view(expected) && Date.now() < deadline) await sleep(1);
    assert.equal(view(follower.update), view(expected));
  }
  console.log("agree");
}
for (const { subscription } of followers) subscription.close();
