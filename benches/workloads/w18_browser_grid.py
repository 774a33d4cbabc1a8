"""The console's grid in Chromium, over a table of which 100,000 rows change each second."""

import itertools
import shutil
import subprocess
import time
from collections.abc import Callable
from functools import partial

import numpy as np

import ticktable as tt

from ..process import TARGET, check, start_partner
from ..ticks import COLUMNS, SCHEMA, first_batches, make_ticks, to_batch
from ..workload import Figures, Job, Target, Workload, ratio

ROWS_A_SECOND = 100_000
COMMIT_ROWS = 1000
ALWAYS_CHANGED_ROWS = 100
LOADS = 7
LARGE, SMALL = "10M rows", "1,000 rows"

WATCH_PAGE = """
window.received = 0;
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => { received += data.byteLength; });
  }
};
window.shownRows = () => {
  const panel = document.querySelector("main > div")?.shadowRoot;
  const rows = panel?.querySelectorAll("tbody tr:not([hidden])") ?? [];
  return [...rows].map((row) => [...row.cells].map((cell) => cell.textContent));
};
window.firstRows = new Promise(function look(resolve) {
  const rows = shownRows();
  if (rows.length > 0 && rows.flat().every(Boolean)) resolve(performance.now());
  else requestAnimationFrame(() => look(resolve));
});
"""


def keep_changing(ready: Callable[[], None], rows: int, job: Job) -> None:
    table = tt.create("ticks", SCHEMA, key="id", store=job.directory)
    for batch in first_batches(rows):
        table.append(batch)
    rng = np.random.default_rng(0)
    ready()
    started = time.monotonic()
    for ts in itertools.count(1):
        others = rng.choice(rows - ALWAYS_CHANGED_ROWS, COMMIT_ROWS - ALWAYS_CHANGED_ROWS, False)
        ids = np.concatenate([np.arange(ALWAYS_CHANGED_ROWS), others + ALWAYS_CHANGED_ROWS])
        table.upsert(to_batch(make_ticks(ids, ts)))
        time.sleep(max(0, started + ts * COMMIT_ROWS / ROWS_A_SECOND - time.monotonic()))


def checked_time(shown: list[list[str]]) -> int:
    """Checks that the rows on screen are those of one commit, and gives its number."""
    ts = int(shown[0][1 + COLUMNS.index("ts")])
    rows = [tuple(map(float, cells)) for _, *cells in shown]
    check(rows == make_ticks(np.arange(len(rows)), ts).tolist(), "wrong rows on screen")
    return ts


def in_chromium(rows: int, job: Job) -> Figures:
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium")
    check(chromium, "there is no chromium on the PATH")
    start_partner(keep_changing, max(job.scaled(rows), COMMIT_ROWS), job)
    program = TARGET / "release" / "ticktable-server"
    command = [str(program), "serve", "--store", str(job.directory), "--port", "0", "--anonymous"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert server.stdout
    url = server.stdout.readline().strip()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.add_init_script(WATCH_PAGE)
        samples_ns = []
        for _ in range(job.scaled(LOADS)):
            page.goto(url)
            samples_ns.append(page.evaluate("firstRows") * 1e6)

        read = "[performance.now(), received, shownRows()]"
        before = page.evaluate(read)
        time.sleep(2 * job.seconds + 0.3)
        after = page.evaluate(read)
        browser.close()

    seconds = (after[0] - before[0]) / 1000
    commits = checked_time(after[2]) - checked_time(before[2])
    check(commits > 0, "the grid did not tick")
    other = {
        "bytes sent a second": (after[1] - before[1]) / seconds,
        "rows changed a second": commits * COMMIT_ROWS / seconds,
    }
    return Figures.of(samples_ns, other=other)


WORKLOAD = Workload(
    "18",
    "First rows of the console's grid, while the table ticks",
    {LARGE: partial(in_chromium, 10_000_000), SMALL: partial(in_chromium, 1000)},
    [
        Target("first rows ÷ the small table's", ratio("p50", LARGE, SMALL), at_most=2),
        Target("bytes ÷ the small table's", ratio("bytes sent a second", LARGE, SMALL), at_most=2),
    ],
    setup="Headless Chromium loads the console, and a sample runs from the start of navigation "
    "until every cell on screen has its value. Bytes are those of the WebSocket while the page "
    "rests. Another process upserts 1,000 rows of a keyed table 100 times a second. In both "
    "tables these include every row on screen, so the large one is not spared by its changes "
    "falling out of view.",
)
