// The Node worker of the torture run. `worker.py` describes the roles.
import assert from "node:assert/strict";
import { openSync, writeSync } from "node:fs";
import { createRequire } from "node:module";
import {
  ACCOUNTS,
  accountsOf,
  checkVersion,
  isSame,
  logEnd,
  lookUp,
  PERMANENT,
  rowOf,
} from "./rules.mjs";

// An `import` would load apache-arrow too, which takes longer than most workers live.
const { open } = createRequire(import.meta.url)("ticktable");

const SUBSCRIPTIONS = {
  block: { onLag: "block" },
  resync: {},
  merge: { minIntervalMs: 2 },
  viewport: { rows: [-60, -10] },
};

const [role, name, seed, source, tallyPath] = process.argv.slice(2);
const table = open(name, { writeTimeoutMs: 120_000 });
const tally = openSync(tallyPath, "r+");
let [steps, laps, dice] = [-1, 0, Number(seed)];

function step() {
  writeSync(tally, `${++steps}`.padStart(20) + `${laps}`.padStart(20), 0);
}

/** A linear congruential generator, since `Math.random` takes no seed. */
function below(limit) {
  dice = (Math.imul(dice, 1_664_525) + 1_013_904_223) >>> 0;
  return Math.floor((dice / 2 ** 32) * limit);
}

async function write() {
  const before = Number(table.positions()[source] ?? 0);
  const commit = name === "log" ? publish : transfer;
  for (;;) if (await commit(before + steps + 1)) step();
}

/** Asynchronous, where a transfer is not, so that both ways to commit get killed. */
async function publish(turn) {
  const seen = table.version;
  const packet = seen === 0 || below(8) > 0 ? seen + 1 : seen;
  const stage = (tx) => {
    for (let id = logEnd(packet - 1); id < logEnd(packet); id++) tx.append(rowOf(id, id % 1000, 0));
    tx.setPosition(source, turn);
  };
  const version = await table.transactionAsync(stage, { source: "feed", sequence: packet });
  assert(version === null || version === packet, `packet ${packet} became version ${version}`);
  return version !== null;
}

function transfer(turn) {
  const ifVersion = table.version;
  const length = below(32) > 0 ? 1 + below(4) : 200;
  const ids = new Set(Array.from({ length }, () => below(ACCOUNTS)));
  const payer = lookUp(table, below(PERMANENT));
  ids.delete(payer.id);
  const stage = (tx) => {
    for (const id of ids) {
      const account = lookUp(table, id);
      let amount = below(201) - 100;
      if (account === null) {
        tx.append(rowOf(id, amount, 0));
      } else if (id >= PERMANENT) {
        tx.delete(id);
        amount = -account.balance;
      } else {
        if (amount % 4 === 0) tx.delete(id);
        tx.upsert(rowOf(id, account.balance + amount, account.commits));
      }
      payer.balance -= amount;
    }
    tx.upsert(rowOf(payer.id, payer.balance, payer.commits + 1));
    tx.setPosition(source, turn);
  };
  try {
    assert.equal(table.transaction(stage, { ifVersion }), ifVersion + 1);
    return true;
  } catch (error) {
    if (error.code === "Conflict") return false;
    throw error;
  }
}

function get() {
  for (; ; step()) for (let count = 0; count < 500; count++) lookUp(table, below(ACCOUNTS));
}

function holdSnapshots() {
  for (const held = []; ; step()) {
    const [least, newest] = [table.version, table.snapshot()];
    assert(newest.version >= least, `version ${least} went back to ${newest.version}`);
    held.push({ snapshot: newest, shared: newest.chunks("checksum") });
    const { snapshot, shared } = held[below(held.length)];
    const accounts = accountsOf(snapshot);
    const checksums = shared.flatMap((chunk) => [...chunk]);
    const agree = accounts.every((account, index) => account.checksum === checksums[index]);
    assert(agree, `the arrays of version ${snapshot.version} have changed`);
    if (name === "keyed") accounts.sort((a, b) => a.id - b.id);
    checkVersion(name, snapshot.version, accounts);
    if (held.length > 3) held.shift().snapshot.close();
  }
}

async function follow() {
  let [replica, last] = [[], null];
  for await (const update of table.subscribe(SUBSCRIPTIONS[role])) {
    const { version, isSnapshot } = update;
    if (last !== null) {
      assert(!(isSnapshot && role === "block"), "a blocking subscriber was lapped");
      const maySkip = isSnapshot || role === "merge" || role === "viewport";
      assert(
        maySkip ? version > last : version === last + 1,
        `version ${version} came after ${last}`,
      );
      laps += isSnapshot;
    }
    last = version;
    if (isSnapshot) replica = [];
    apply(update, replica);
    update.close();
    if (role === "viewport") {
      const truth = table.snapshot(SUBSCRIPTIONS.viewport);
      if (truth.version === version) assert.deepEqual(replica, accountsOf(truth));
      truth.close();
    } else {
      assert.equal(replica.length, update.tableRows, `version ${version} has other rows`);
      checkVersion(name, version, replica);
    }
    step();
  }
}

/** Where an update has no positions, the replica is kept in the order of ids. */
function apply(update, replica) {
  const inOrder = (positions, ...parts) =>
    parts
      .flatMap(accountsOf)
      .map((account, index) => ({ account, at: positions?.[index] }))
      .sort((a, b) => (positions ? a.at - b.at : a.account.id - b.account.id));
  const placeOf = ({ id }) => replica.findLastIndex((account) => account.id < id) + 1;
  const before = update.removedAt?.concat(update.previousAt);
  const after = update.addedAt?.concat(update.modifiedAt);
  for (const { account, at } of inOrder(before, update.removed, update.previous).reverse()) {
    const [taken] = replica.splice(at ?? placeOf(account), 1);
    assert(isSame(taken, account), `version ${update.version} takes an unknown row`);
  }
  for (const { account, at } of inOrder(after, update.added, update.modified)) {
    replica.splice(at ?? placeOf(account), 0, account);
  }
}

step();
await ({ write, get, snapshot: holdSnapshots }[role] ?? follow)();
