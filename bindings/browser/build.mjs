// Builds dist/: the client library, the console page and the notebook widget.

import { cpSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

process.chdir(fileURLToPath(new URL(".", import.meta.url)));

const PYTHON_PACKAGE = "../python/ticktable";

/** Bundles with all dependencies, and writes their licences beside the bundle. */
async function bundle(outdir, entryPoints) {
  const { metafile } = await build({
    entryPoints,
    outdir,
    bundle: true,
    format: "esm",
    target: "es2023",
    minify: true,
    metafile: true,
    // The panel puts its styles into a shadow root, so it needs them as text.
    plugins: [{ name: "css-as-text", setup: importCssAsText }],
  });
  const packages = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
  );
  writeFileSync(join(outdir, "NOTICES.txt"), [...new Set(packages)].sort().map(notice).join("\n"));
}

function importCssAsText(esbuild) {
  esbuild.onLoad({ filter: /\.css$/ }, ({ path, with: { type } }) =>
    type === "text" ? { contents: readFileSync(path), loader: "text" } : undefined,
  );
}

function notice(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const texts = readdirSync(folder)
    .filter((file) => /licen[cs]e|notice/i.test(file))
    .map((file) => readFileSync(join(folder, file), "utf8"));
  return [`==== ${name} ${version} (${license}) ====\n`, ...texts].join("\n");
}

rmSync("dist", { recursive: true, force: true });

await build({
  entryPoints: readdirSync("src/client").map((file) => join("src/client", file)),
  outdir: "dist/client",
  format: "esm",
  target: "es2023",
});

await bundle("dist/console", [
  { in: "src/console/main.ts", out: "console" },
  { in: "src/console/console.css", out: "console" },
]);
for (const file of ["index.html", "icon.svg"]) {
  cpSync(join("src/console", file), join("dist/console", file));
}

await bundle("dist/widget", [{ in: "src/widget/main.ts", out: "widget" }]);
if (existsSync(PYTHON_PACKAGE)) {
  cpSync("dist/widget", join(PYTHON_PACKAGE, "_static"), { recursive: true });
}
