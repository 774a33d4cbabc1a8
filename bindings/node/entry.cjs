// The entry for `require`. It is not built, so that it can tell when the rest is missing.

try {
  require.resolve("./dist/index.js");
} catch (cause) {
  throw new Error(
    "ticktable has not been built. From a git URL it builds itself as it is installed, so install " +
      "it again without --ignore-scripts. In a checkout, run `npm run build`.",
    { cause },
  );
}

module.exports = require("./dist/index.js");
