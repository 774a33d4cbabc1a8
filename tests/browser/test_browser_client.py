"""The TypeScript client on a real server. Node runs it, with the WebSocket that browsers have."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest
from pages import PACKAGE, TOKEN
from programs import LONG, PATIENCE_SECONDS, examples, output_of

import ticktable as tt

NODE = ["node", "--experimental-websocket", "--no-warnings"]
KINDS = {
    "append": {"keep_rows": 30},
    "keyed": {"key": "id"},
    "sorted": {"key": "id", "order_by": [("price", "descending")]},
}


def run_script(server, script):
    opening = f"const [url, token] = {json.dumps([server.url, TOKEN])};\n"
    output_of([*NODE, "--input-type=module", "--eval", opening + script], cwd=PACKAGE)


def expected(table, selection):
    rows = table.snapshot(columns=selection.get("columns")).to_pylist()
    bounds = selection.get("rows", [0])
    window = slice(bounds[0], bounds[1] if len(bounds) > 1 else None)
    first = window.indices(len(rows))[0] if rows[window] else 0
    return {"first": first, "tableRows": len(rows), "rows": rows[window]}


@pytest.mark.parametrize("kind", KINDS)
def test_subscriptions_end_up_right_through_moves_schema_changes_and_restarts(server, start, kind):
    rng = random.Random(kind)
    table = tt.create("t", {"id": "int64", "price": "int64", "note": "string"}, **KINDS[kind])

    def selections():
        first, columns = rng.randrange(25), rng.choice([["id"], ["price"], ["id", "note"]])
        return [
            {},
            {"columns": columns},
            {"rows": [first, first + rng.randrange(9)]},
            {"rows": [-1 - first], "columns": columns},
            {"rows": [-9, -3]},
        ]

    def commit():
        rows = [
            {"id": key, "price": rng.randrange(9), "note": rng.choice([None, "", "é" * key])}
            for key in rng.sample(range(40), rng.randrange(1, 6))
        ]
        with table.transaction() as tx:
            (tx.upsert if table.key else tx.append)(rows)
            if table.key:
                tx.delete(rng.sample(range(40), 2))

    chosen = selections()
    script = Path(__file__).with_name("follow.mjs")
    command = [*NODE, script, server.url, TOKEN, "t", kind, json.dumps(chosen)]
    follower = start(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    for step in range(1000 if LONG else 40):
        if step % 40 == 10:
            table.add_column(f"extra{step}", "bool")
        if step % 40 == 25:
            server.kill()
            commit()
            server.start()
        for _ in range(rng.randrange(4)):
            commit()
        if rng.random() < 0.3:
            chosen = selections()
        wanted = [{"selection": each, "expected": expected(table, each)} for each in chosen]
        print(json.dumps(wanted), file=follower.stdin, flush=True)
        assert follower.stdout.readline() == "agree\n", f"step {step}"
    follower.stdin.close()
    assert follower.wait(PATIENCE_SECONDS) == 0


def test_a_refusal_names_its_cause_and_spoils_no_other_write(server):
    table = tt.create("t", {"id": "int64", "n": "int8"}, key="id")
    run_script(
        server,
        """
        import assert from "node:assert/strict";
        import { Client } from "ticktable-browser";

        const client = new Client(url, { token });
        const publication = client.publish("t");
        const writes = await Promise.allSettled([
          publication.write({ id: 1, n: 1 }),
          publication.write([{ id: 2, n: 2 }, { id: 3, n: 300 }]),
          publication.write([{ id: 4, n: 4 }, { id: 5 }]),
          publication.write({ id: 2n ** 64n }),
          publication.write({ id: 6, n: undefined }),
          publication.write([{ id: 7, n: null }, { id: 8n, n: 8 }]),
          publication.delete({ id: 8 }),
        ]);
        assert.deepEqual(
          writes.map(({ value, reason }) => value ?? reason.code),
          [1, "InvalidData", "InvalidData", "InvalidData", "InvalidData", 2, 3],
        );
        await publication.close();
        await assert.rejects(publication.write({ id: 9 }), { code: "Closed" });

        await assert.rejects(client.snapshot("none"), { code: "NotFound" });
        await assert.rejects(client.snapshot("t", { columns: ["x"] }), /no column "x"/);
        await assert.rejects(client.snapshot("t", { rows: [-5, 5] }), { code: "InvalidData" });
        assert.throws(() => client.subscribe("t", { orderBy: [["n", "up"]] }), /"descending"/);
        const stranger = new Client(url, { token: "wrong" });
        await assert.rejects(stranger.list(), { code: "Unauthenticated" });
        const ended = await new Promise((onError) => stranger.subscribe("t", { onError }));
        assert.equal(ended.code, "Unauthenticated");
        """,
    )
    assert table.snapshot().to_pylist() == [{"id": 1, "n": 1}, {"id": 7, "n": None}]


def test_the_examples_of_the_manual_run(server):
    output_of([sys.executable, "-c", examples("browser.md", "python")])
    run_script(server, 'import assert from "node:assert/strict";\n' + examples("browser.md", "js"))
