// Fills the table `prices` with a random walk of 1,000 symbols, the biggest gain first.
import { setInterval } from "node:timers/promises";
import { create } from "ticktable";

const prices = create(
  "prices",
  { symbol: "string", price: "float64", gain: "float64" },
  { key: "symbol", orderBy: [["gain", "descending"]], existOk: true },
);

function move() {
  const symbol = `S${Math.floor(Math.random() * 1000)}`;
  const last = prices.get(symbol)?.price ?? 100;
  const price = Math.round(last * (99.5 + Math.random())) / 100;
  return { symbol, price, gain: Math.round(100 * (price - 100)) / 100 };
}

for await (const _ of setInterval(10)) prices.upsert(Array.from({ length: 20 }, move));
