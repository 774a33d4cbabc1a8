"""The example notebook, in a real kernel."""

import nbformat
from nbclient import NotebookClient
from programs import PATIENCE_SECONDS, ROOT

# What the notebook's results should be, worked out from the rows in plain Python.
CHECK = """
trade_rows, quote_rows = traded.to_pylist(), quoted.to_pylist()
for rows in (trade_rows, quote_rows):
    times = [row["time"] for row in rows]
    assert len(times) > 400 and times == sorted(set(times))

minutes = {}
for row in trade_rows:
    minute = row["time"].replace(second=0, microsecond=0)
    minutes.setdefault((row["symbol"], minute), []).append((row["price"], row["size"]))
expected = set()
for key, pairs in minutes.items():
    prices, sizes = zip(*pairs)
    expected.add((*key, prices[0], max(prices), min(prices), prices[-1], sum(sizes)))
assert set(bars.rows()) == expected

standing, expected = {}, []
for row in sorted(trade_rows + quote_rows, key=lambda row: row["time"]):
    if "bid" in row:
        standing[row["symbol"]] = (row["bid"], row["ask"])
    else:
        expected.append(standing.get(row["symbol"], (None, None)))
assert joined.select("bid", "ask").rows() == expected

stop.set()
feeds = [thread for thread in threading.enumerate() if thread.name.endswith("(publish)")]
for feed in feeds:
    feed.join(60)
    assert not feed.is_alive()
newest = {row["symbol"]: row for row in quotes.snapshot()}
assert latest.snapshot().to_pylist() == [newest[symbol] for symbol in ("ABC", "DEF", "XYZ")]
"""


def test_the_notebook_gives_right_results_however_often_its_cells_run(store, tmp_path):
    example = nbformat.read(ROOT / "examples" / "market.ipynb", as_version=4)
    code = [cell.source for cell in example.cells if cell.cell_type == "code"]
    each_twice = [source for source in code for _ in range(2)]
    # The second kernel finds the tables that the first one left.
    for sources in ([*code, *code], each_twice):
        cells = [nbformat.v4.new_code_cell(source) for source in [*sources, CHECK]]
        notebook = nbformat.v4.new_notebook(cells=cells)
        NotebookClient(notebook, timeout=PATIENCE_SECONDS).execute(cwd=tmp_path)
        outputs = [output for cell in cells for output in cell.outputs]
        assert [output.text for output in outputs if output.get("name") == "stderr"] == []
        pages = [output.data["text/html"] for output in outputs if "data" in output]
        assert any("market_latest" in page and "<td>XYZ</td>" in page for page in pages)
