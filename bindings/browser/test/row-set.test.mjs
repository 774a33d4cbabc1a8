import assert from "node:assert/strict";
import test from "node:test";
import { decodeRowSet, decodeShifts, encodeRange, keysOf } from "../dist/client/row-set.js";

const hex = (text) => new Uint8Array(Buffer.from(text.replaceAll(" ", ""), "hex"));

test("every command and width of a row set is read", () => {
  const offsets = "0c 05  09 00ff  0a 00000100  0b 0000000000000040";
  const arrays = "1c 02 02fe  11 0200 0001 ffff";
  const far = 2n ** 62n + 65797n;
  assert.deepEqual(decodeRowSet(hex(`${offsets} ${arrays} 20`)), [
    [5n, 261n],
    [65797n, 65797n],
    [far, far],
    [far + 2n, far + 4n],
    [far + 260n, far + 261n],
  ]);
});

test("a range is written as Barrage spells it", () => {
  assert.deepEqual(encodeRange(7, 0), hex("20"));
  assert.deepEqual(encodeRange(7, 1), hex("0b 0700000000000000 20"));
  assert.deepEqual(encodeRange(7, 3), hex("0b 0700000000000000 0b feffffffffffffff 20"));
});

test("a malformed or vast row set is refused", () => {
  const vast = "0c 00 0b 00000000000000c0 20";
  const endless = "1b ffffffffffffff7f 01 01";
  for (const bytes of ["0c", "0c 05", "0c fb 20", "0c 05 0c 00 20", "28", "0f 00", vast, endless]) {
    assert.throws(() => keysOf(decodeRowSet(hex(bytes))), { code: "Protocol" }, bytes);
  }
  assert.throws(() => decodeShifts(hex("0c 01 20  0c 02 20  20")), { code: "Protocol" });
});
