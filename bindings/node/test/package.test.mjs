import assert from "node:assert/strict";
import { cpSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import * as imported from "ticktable";
import * as s from "./support.mjs";

/** A copy of what is packed. Gives its `dist`, and a way to load it each way. */
function copyPackage(t) {
  const home = mkdtempSync(join(tmpdir(), "ticktable-package-"));
  t.after(() => rmSync(home, { recursive: true }));
  for (const name of ["dist", "entry.cjs", "entry.mjs"]) {
    cpSync(join(s.root, "bindings/node", name), join(home, name), { recursive: true });
  }
  symlinkSync(join(s.root, "node_modules"), join(home, "node_modules"));
  const load = (entry) => import(join(home, entry));
  return { dist: join(home, "dist"), load };
}

test("import and require give the same things", () => {
  const { default: whole, ...named } = imported;
  const required = createRequire(import.meta.url)("ticktable");
  assert.deepEqual([named, whole], [{ ...required }, required]);
});

for (const entry of ["entry.cjs", "entry.mjs"]) {
  test(`${entry} says how to get a package that was not built`, async (t) => {
    const { dist } = copyPackage(t);
    rmSync(dist, { recursive: true });
    const source = `import ${JSON.stringify(join(dist, "..", entry))};`;
    await assert.rejects(s.runModule(s.newStore(t), source), /not been built.*--ignore-scripts/);
  });
}

test("a package with no library for this processor says how to get one", async (t) => {
  const { dist, load } = copyPackage(t);
  renameSync(join(dist, "ticktable.node"), join(dist, "ticktable-linux-other.node"));
  const message = /no native library for linux-\w+\..*--ignore-scripts/;
  await assert.rejects(load("entry.cjs"), { code: "Io", message });
});

test("of several prebuilt libraries, the one for this processor is loaded", async (t) => {
  const { dist, load } = copyPackage(t);
  for (const arch of ["x64", "arm64"])
    writeFileSync(join(dist, `ticktable-linux-${arch}.node`), "");
  renameSync(join(dist, "ticktable.node"), join(dist, `ticktable-linux-${process.arch}.node`));
  const { create } = await load("entry.mjs");
  assert.equal(create("t", [{ n: 1 }], { store: s.newStore(t) }).length, 1);
});
