// What every version must hold, as `rules.py` describes it.
import assert from "node:assert/strict";

export const PERMANENT = 4500;
export const ACCOUNTS = 6000;
const LOG_ROWS = 3000;

export function rowOf(id, balance, commits) {
  const checksum = id * 1_000_003 + balance * 8191 + commits * 131;
  const note = String(checksum).repeat(Math.abs(checksum) % 4) || null;
  return { id, balance, commits, checksum: BigInt(checksum), note };
}

export function isSame(a, b) {
  return a?.id === b.id && a.balance === b.balance && a.commits === b.commits;
}

function checked(row) {
  const right = rowOf(row.id, row.balance, row.commits);
  if (row.checksum !== right.checksum || row.note !== right.note) {
    assert.deepEqual(row, right, "a row is torn");
  }
  return row;
}

export function accountsOf(rows) {
  return rows.toArray().map(checked);
}

export function lookUp(bank, id) {
  const row = bank.get(id);
  assert(row ? row.id === id : id >= PERMANENT, `get(${id}) gave account ${row?.id}`);
  return row && checked(row);
}

export function logEnd(version) {
  return 3 * version + 2000 * Math.floor(version / 256);
}

/** Checks all the rows of a version, given in the table's order, or by id in "keyed". */
export function checkVersion(name, version, accounts) {
  const at = `version ${version}`;
  if (name === "log") {
    const end = logEnd(version);
    const first = Math.max(0, end - LOG_ROWS);
    const isInOrder = accounts.every((account, index) => account.id === first + index);
    assert(isInOrder && accounts.length === end - first, `${at} has the wrong rows`);
    return;
  }
  const rank = (account) => account.id + (name === "keyed" ? 0 : account.balance * ACCOUNTS);
  const ascends = (account, index) => index === 0 || rank(accounts[index - 1]) < rank(account);
  const sum = (term) => accounts.reduce((total, account) => total + term(account), 0);
  assert(accounts.every(ascends), `${at} is out of order or repeats a row`);
  assert(sum((account) => account.id < PERMANENT) === PERMANENT, `${at} lacks a permanent key`);
  assert(sum((account) => account.balance) === 0, `${at} does not balance`);
  assert(sum((account) => account.commits) === version, `${at} has other commits`);
}
