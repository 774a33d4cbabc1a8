import { TicktableError } from "./errors.js";
import { disconnected, refusal, type Server } from "./exchange.js";
import { Publication } from "./publication.js";
import { Stream, viewportOf } from "./stream.js";
import { Subscription } from "./subscription.js";
import type { Listing, Selection, Snapshot, SubscribeOptions, TableInfo } from "./types.js";

const LIST_TIMEOUT_MS = 10_000;

interface ListingReply {
  read_only: boolean;
  tables: (Omit<TableInfo, "orderBy"> & { order_by: TableInfo["orderBy"] })[];
}

/** A server's address and token. Each snapshot, subscription and publication connects by itself. */
export class Client {
  readonly #server: Server;

  constructor(url: string | URL, { token }: { token?: string | undefined } = {}) {
    const base = new URL(url);
    if (!base.pathname.endsWith("/")) base.pathname += "/";
    this.#server = { url: base, token };
  }

  async list(): Promise<Listing> {
    const { url, token } = this.#server;
    if (token && /[^ -~]/.test(token)) {
      throw new TicktableError("Unauthenticated", "a token holds only ASCII characters");
    }
    const headers: HeadersInit = token ? { authorization: `Bearer ${token}` } : {};
    const signal = AbortSignal.timeout(LIST_TIMEOUT_MS);
    const reply = await fetch(new URL("api/tables", url), { headers, signal })
      .then((response) => response.json())
      .catch(() => Promise.reject(disconnected()));
    if (reply.error) throw refusal(reply);
    const { read_only, tables }: ListingReply = reply;
    return {
      readOnly: read_only,
      tables: tables.map(({ order_by, version, ...table }) => ({
        ...table,
        version: BigInt(version),
        orderBy: order_by,
      })),
    };
  }

  snapshot(table: string, selection: Selection = {}): Promise<Snapshot> {
    return new Promise((resolve, reject) => {
      if (selection.rows) viewportOf(selection.rows);
      const stream = new Stream(
        {
          server: this.#server,
          table,
          onUpdate: ({ schema, version, tableRows, first, rows }) => {
            stream.close();
            resolve({ schema, version, tableRows, first, rows });
          },
          onEnd: reject,
        },
        selection,
      );
    });
  }

  subscribe(table: string, options: SubscribeOptions): Subscription {
    return new Subscription(this.#server, table, options);
  }

  publish(table: string): Publication {
    return new Publication(this.#server, table);
  }
}
