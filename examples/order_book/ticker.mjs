// Shows the table `quotes` live on standard error, with its latency. It stops at the version
// tagged "end", and prints the figures of the book at each checkpoint.
import { createHistogram } from "node:perf_hooks";
import { open } from "ticktable";

const checkpointEvery = Number(process.argv[2]);
const book = open("orders");
const quotes = open("quotes");

const fromRust = createHistogram();
const fromPython = createHistogram();
/** The last quote between each checkpoint and the one before it. */
const closingQuotes = [];
let seenVersion;

function receive(update) {
  const nowUs = (performance.timeOrigin + performance.now()) * 1000;
  const elapsedUs = (sinceUs) => Math.max(1, Math.round(nowUs - Number(sinceUs)));
  for (const quote of update.added.toArray()) {
    closingQuotes[Math.ceil(Number(quote.book_version) / checkpointEvery)] = quote;
    // The quote of the empty book was made before anyone listened.
    if (quote.book_version > 0n) {
      fromRust.record(elapsedUs(quote.ordered_us));
      fromPython.record(elapsedUs(quote.quoted_us));
    }
  }
  seenVersion = update.version;
  update.close();
}

function show() {
  if (fromRust.count === 0) return;
  const { book_version: event, bid, ask } = closingQuotes.at(-1);
  const price = (value) => (value?.toFixed(2) ?? "-").padStart(9);
  const latency = (times) => `${times.percentile(50)}/${times.percentile(99)}`.padStart(9);
  console.error(
    `event ${event.toLocaleString("en-US").padStart(7)}  bid ${price(bid)}  ask ${price(ask)}` +
      `  p50/p99 µs from Rust ${latency(fromRust)}, from Python ${latency(fromPython)}`,
  );
}

function figures(orders) {
  const prices = (side) =>
    Float64Array.from(
      orders.filter((order) => order.side === side),
      (order) => order.price,
    ).sort();
  const [bids, asks] = [prices("bid"), prices("ask")];
  const volume = orders.reduce(
    (sum, { volume }) => sum + BigInt(Math.floor(volume * 1e8 + 0.5)),
    0n,
  );
  return {
    orders: orders.length,
    bids: bids.length,
    volume_e8: String(volume),
    best_bid: bids.at(-1) ?? null,
    best_ask: asks.at(0) ?? null,
  };
}

const updates = quotes.subscribe({ onLag: "block" });
console.log(JSON.stringify("subscribed"));
const display = setInterval(() => {
  show();
  if (seenVersion !== undefined && quotes.tags().end === seenVersion) updates.close();
}, 500);
for await (const update of updates) receive(update);
clearInterval(display);

const report = { snapshot: {}, quote: {} };
for (const version of Object.values(book.tags())) {
  const snapshot = book.snapshot({ version });
  report.snapshot[version] = figures(snapshot.toArray());
  snapshot.close();
  const { bid, ask } = closingQuotes.findLast((quote) => quote?.book_version <= version);
  report.quote[version] = { best_bid: bid, best_ask: ask };
}
console.log(JSON.stringify(report));
