// Builds the package into dist/: the TypeScript, then the native library. `--debug` builds faster.

import { spawnSync } from "node:child_process";
import { copyFileSync, renameSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("../../..", import.meta.url));
const home = join(root, "bindings", "node");

function run(command, args, output) {
  const stdio = ["ignore", output, "inherit"];
  const result = spawnSync(command, args, { cwd: root, stdio, maxBuffer: 1 << 28 });
  if (result.error?.code === "ENOENT") {
    console.error(`ticktable: ${command} was not found. Building needs Rust 1.95 or later.`);
  }
  if (result.status !== 0) process.exit(result.status ?? 1);
  return String(result.stdout);
}

const typescript = dirname(createRequire(import.meta.url).resolve("typescript/package.json"));
run(process.execPath, [join(typescript, "bin", "tsc"), "-p", home], "inherit");

const profile = process.argv.includes("--debug") ? "dev" : "release";
const cargo = ["build", "--locked", "--package", "ticktable-node", "--profile", profile];
const library = run("cargo", [...cargo, "--message-format=json-render-diagnostics"], "pipe")
  .trim()
  .split("\n")
  .map((line) => JSON.parse(line))
  .find((message) => message.target?.name === "ticktable_node" && message.filenames).filenames[0];

// Writing over the old library would crash any process that has it loaded.
const destination = join(home, "dist", "ticktable.node");
copyFileSync(library, `${destination}.new`);
renameSync(`${destination}.new`, destination);
