import { setTimeout as sleep } from "node:timers/promises";
import * as check from "./check.js";
import { hasCode } from "./errors.js";
import { native } from "./native.js";
import { header, Snapshot } from "./rows.js";
import { Table } from "./table.js";
import type { WaitOptions } from "./types.js";
import { Limit } from "./waiting.js";

const LOOK_EVERY_MS = 5;

/**
 * A snapshot of each live view, such that all reflect one version of any table that they share.
 * Fails with `Stale` if one of them is stale, and with `Timeout` if they do not meet in time.
 */
export async function snapshotTogether(
  views: readonly Table<unknown>[],
  options: WaitOptions | number = {},
): Promise<Snapshot[]> {
  if (!Array.isArray(views)) throw check.wrong("views", "an array of tables", views);
  const limit = Limit.of(options, "snapshotTogether");
  for (;;) {
    try {
      const ids = views.map((view) => Table.idOf(view, "a view"));
      return native.snapshotTogether(ids).map(([id, figures]) => {
        header.set(figures);
        return new Snapshot(id, {});
      });
    } catch (error) {
      if (!hasCode(error, "Timeout") || limit.leftMs === 0) throw error;
    }
    await sleep(Math.min(LOOK_EVERY_MS, limit.leftMs));
    limit.throwIfAborted();
  }
}
