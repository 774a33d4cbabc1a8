// Only type-checked: the package as a TypeScript user writes it.

import type * as arrow from "apache-arrow";
import { create, open, TicktableError, type Update } from "ticktable";

interface Quote {
  symbol: string;
  bid: number | null;
}

export async function follow(quote: Quote, signal: AbortSignal): Promise<Quote[]> {
  create("quotes", { symbol: "string", bid: "float64" }, { orderBy: [["bid", "descending"]] });
  using quotes = open<Quote>("quotes");
  quotes.upsert(quote) satisfies number;
  // @ts-expect-error A write with a sequence may be skipped.
  quotes.upsert([quote], { source: "feed", sequence: 1n }) satisfies number;
  // @ts-expect-error There is no such policy.
  quotes.subscribe({ onLag: "drop" });

  using snapshot = quotes.snapshot({ rows: [-20], between: [10, null] });
  snapshot.toArrow() satisfies arrow.Table;
  snapshot.chunks<Float64Array>("bid") satisfies Float64Array[];
  try {
    for await (const update of quotes.subscribe({ signal })) update satisfies Update<Quote>;
  } catch (error) {
    if (!(error instanceof TicktableError && error.code === "Dropped")) throw error;
  }
  return snapshot.toArray();
}
