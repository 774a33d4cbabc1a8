"""The console's SQL box, and views, in Chromium."""

from pages import TOKEN, Grid
from playwright.sync_api import expect

import ticktable as tt


class SqlBox:
    def __init__(self, page):
        self.page, self.grid = page, Grid(page)
        self.input = page.get_by_role("textbox", name="SQL")
        self.outcome, self.problem = page.locator(".outcome"), page.locator("pre[role=alert]")

    def open(self):
        self.page.get_by_role("link", name="SQL", exact=True).click()
        expect(self.input).to_be_focused()
        return self

    def run(self, text):
        self.input.fill(text)
        self.page.keyboard.press("Control+Enter")


def trades():
    rows = {"id": [1, 2, 3], "symbol": ["ABC", "DEF", "ABC"], "size": [10, 20, 30]}
    return tt.create("trades", rows, key="id")


def test_results_errors_and_cancelling_by_keyboard(console):
    trades()
    tt.create("many", {"n": range(20_000)})
    box = SqlBox(console("trades").page).open()
    page, grid = box.page, box.grid

    box.run("SELECT a.id, b.id FROM trades a JOIN trades b ON b.id = a.id + 1 ORDER BY 1")
    grid.shows("id", ["1", "2"])
    assert grid.column("id_1") == ["2", "3"]

    box.run("SELECT n FROM many ORDER BY n")
    expect(page.get_by_text("The first 10,000 rows; there are more")).to_be_visible()
    grid.element.press("Control+End")
    expect(grid.cell(9999, 0)).to_have_text("9999")

    box.run('SELECT "<img src=x>" FROM trades')
    expect(box.problem).to_contain_text("<img src=x>")
    expect(page.locator("main img")).to_have_count(0)
    expect(grid.element).to_have_count(0)

    box.run("SELECT sum(value % 7) FROM generate_series(1, 9000000000000000000)")
    expect(box.outcome).to_have_text("Running…")
    page.keyboard.press("Escape")
    expect(box.outcome).to_contain_text("Cancelled")

    box.run("SELECT symbol FROM trades WHERE id < 0")
    expect(page.get_by_text("No rows", exact=True)).to_be_visible()
    box.run("DELETE FROM trades WHERE symbol = 'ABC'")
    expect(box.outcome).to_contain_text("DELETE: 2 rows")


def test_a_view_made_in_the_box_is_listed_ticks_and_shows_its_error(console):
    table = trades()
    box = SqlBox(console("trades").page).open()
    page, grid = box.page, box.grid
    query = "SELECT symbol, sum(600 / size) AS cost FROM trades GROUP BY symbol ORDER BY symbol"
    box.run(f"CREATE MATERIALIZED VIEW costs AS {query}")
    link = page.get_by_role("link", name="costs view")
    link.click()
    grid.shows("cost", ["80", "30"])
    expect(page.get_by_text(query)).to_be_visible()
    expect(page.get_by_role("button", name="Edit")).to_have_count(0)
    table.upsert({"id": 4, "symbol": None, "size": 6})
    grid.shows("cost", ["80", "30", "100"])

    table.upsert({"id": 2, "size": 0})
    expect(page.get_by_role("status")).to_have_text("Failed")
    expect(page.get_by_role("alert")).to_contain_text("zero")
    expect(link).to_contain_text("failed")
    table.upsert({"id": 2, "size": 1})
    expect(page.get_by_role("status")).to_have_text("Live")
    grid.shows("cost", ["80", "600", "100"])


def test_a_phone_runs_a_query_and_filters_a_table(server, new_page):
    trades()
    page = new_page(viewport={"width": 360, "height": 740}, is_mobile=True, has_touch=True)
    page.goto(f"{server.url}#token={TOKEN}")
    box = SqlBox(page)
    page.get_by_label("Column to filter").select_option("size")
    page.get_by_label("Filter", exact=True).fill("> 10")
    page.get_by_role("columnheader", name="symbol").tap()
    box.grid.until(lambda: box.grid.column("id") == ["3", "2"])
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    box.open().input.fill("SELECT max(size) AS most FROM trades")
    page.get_by_role("button", name="Run").tap()
    expect(box.grid.cell(0, 0)).to_have_text("30")
    expect(box.grid.cell(0, 0)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
