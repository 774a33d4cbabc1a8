"""Who gets in, and what they may do."""

import json
import os
import signal
import socket
import ssl
import stat
import subprocess
from pathlib import Path

import grpc
import pyarrow as pa
import pydeephaven
import pytest
from exchanges import PUBLICATION, SNAPSHOT, exchange, request, websocket
from programs import PATIENCE_SECONDS, completed, rust
from pyarrow import flight
from serving import TOKEN, bearer, get, http, make_certificate, put
from websockets.exceptions import InvalidStatus

import ticktable as tt

ROWS = [{"n": 1}]
PSK = "io.deephaven.authentication.psk.PskAuthenticationHandler"


@pytest.fixture(autouse=True)
def table(store):
    return tt.create("t", pa.Table.from_pylist(ROWS))


def refusal_to_start(*flags):
    command = [*rust("ticktable-server"), "serve", *map(str, flags)]
    ended = completed(command)
    assert ended.returncode != 0 and not ended.stdout
    return ended.stderr


def test_by_default_it_listens_on_loopback_with_a_private_token_that_it_never_prints(serve, store):
    server = serve(stderr=subprocess.PIPE)
    file = Path(store, "server.token")
    token = file.read_text()
    assert server.url == f"http://127.0.0.1:{server.port}/"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and len(token) >= 32
    assert get(server.flight(), "t", bearer(token)).to_pylist() == ROWS
    with pytest.raises(flight.FlightUnauthenticatedError):
        get(server.flight(), "t")

    server.process.send_signal(signal.SIGTERM)
    output = "".join(server.process.communicate(timeout=PATIENCE_SECONDS))
    assert server.process.returncode == 0
    assert str(file) in output and token not in output


def test_the_token_outlives_a_restart_until_its_file_is_removed(serve, store):
    file = Path(store, "server.token")
    first = serve()
    token = file.read_text()
    first.process.kill()
    first.process.wait()
    assert get(serve("--port", first.port).flight(), "t", bearer(token)).to_pylist() == ROWS
    file.unlink()
    with pytest.raises(flight.FlightUnauthenticatedError, match="wrong"):
        get(serve().flight(), "t", bearer(token))


def test_a_token_file_that_others_can_read_is_not_used(store):
    file = Path(store, "server.token")
    file.write_text("known")
    file.chmod(0o644)
    assert "not private" in refusal_to_start("--port", 0)


def test_the_token_may_come_from_the_environment(serve, store):
    server = serve(env=os.environ | {"TICKTABLE_TOKEN": TOKEN})
    assert get(server.flight(), "t", bearer(TOKEN)).to_pylist() == ROWS
    assert not Path(store, "server.token").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--anonymous", "--host", "0.0.0.0"], "loopback only"),
        (["--anonymous", "--token", TOKEN], "cannot be used with"),
        (["--token", ""], "printable ASCII"),
        (["--tls-cert", "chain.pem"], "--tls-key"),
        (["--tls-cert", "absent.pem", "--tls-key", "absent.pem"], "absent.pem"),
        (["--allow-origin", "example.test"], "scheme"),
        (["--allow-host", "example.test:80"], "no scheme or port"),
    ],
    ids=str,
)
def test_unsafe_or_wrong_flags_are_refused_with_their_cause(flags, cause):
    assert cause in refusal_to_start("--port", 0, *flags)


def test_a_port_that_is_taken_is_named(server):
    assert f"cannot listen on 127.0.0.1:{server.port}" in refusal_to_start("--port", server.port)


FLIGHT_CALLS = "ListFlights GetFlightInfo GetSchema DoGet DoPut DoExchange"
DEEPHAVEN_CALLS = """ConfigService/GetConfigurationConstants ApplicationService/ListFields
    TableService/FetchTable TableService/Batch SessionService/Release SessionService/CloseSession"""
CALLS = [f"/arrow.flight.protocol.FlightService/{it}" for it in FLIGHT_CALLS.split()] + [
    f"/io.deephaven.proto.backplane.grpc.{it}" for it in DEEPHAVEN_CALLS.split()
]


@pytest.mark.parametrize("token", [None, "", TOKEN[:-1], TOKEN + "s", TOKEN.upper()])
def test_no_call_or_route_answers_without_the_right_token(serve, token):
    server = serve("--token", TOKEN)
    authorization = "Anonymous" if token is None else f"Bearer {token}".strip()
    with grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel:
        for call in CALLS:
            with pytest.raises(grpc.RpcError) as refused:
                list(channel.unary_stream(call)(b"", metadata=[("authorization", authorization)]))
            assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED, call
    assert http(server, "/api/tables", Authorization=authorization)[0] == 401
    with websocket(server, json.dumps({"token": token})) as ws:
        assert ws.error()["code"] == "Unauthenticated"


def test_every_kind_of_client_gets_in_with_the_token(serve):
    server = serve("--token", TOKEN)
    for scheme in "Bearer", PSK:
        with pydeephaven.Session("127.0.0.1", server.port, scheme, TOKEN) as session:
            assert session.open_table("t").to_arrow().to_pylist() == ROWS
    for scheme in "Bearer", "bearer":
        assert http(server, "/api/tables", Authorization=f"{scheme} {TOKEN}")[0] == 200
    with websocket(server, json.dumps({"token": TOKEN})) as ws:
        ws.send(request(SNAPSHOT, "t"))
        assert ws.rows() == ROWS


def test_a_ticket_belongs_to_its_session_and_a_closed_session_opens_nothing(serve):
    server = serve("--token", TOKEN)
    mine, other = (pydeephaven.Session("127.0.0.1", server.port, "Bearer", TOKEN) for _ in "ab")
    fetched = mine.open_table("t")
    with other, pytest.raises(pa.ArrowKeyError, match="no such ticket"):
        options = flight.FlightCallOptions(headers=other.grpc_metadata)
        get(server.flight(), fetched.ticket.bytes, options)
    with pytest.raises(flight.FlightUnauthenticatedError):
        get(server.flight(), "t", options)
    assert fetched.to_arrow().to_pylist() == ROWS
    mine.close()


def test_a_read_only_server_refuses_every_way_to_write(serve, table):
    server = serve("--anonymous", "--read-only")
    client = server.flight()
    for name in "t", "new":
        with pytest.raises(flight.FlightUnauthorizedError, match="read-only"):
            put(client, name, pa.record_batch({"n": [2]}))
        with pytest.raises(flight.FlightUnauthorizedError, match="read-only"):
            exchange(client, request(PUBLICATION, name))[1].read_chunk()
        with websocket(server) as ws:
            ws.send(request(PUBLICATION, name))
            assert ws.error()["code"] == "ReadOnly"
    assert (tt.tables(), table.version) == (["t"], 0)
    assert get(client, "t").to_pylist() == ROWS
    assert json.loads(http(server, "/api/tables")[2])["read_only"]


def test_only_the_servers_own_names_are_answered(serve):
    server = serve("--anonymous", "--allow-host", "Quotes.Test")
    for path in "/", "/api/tables":
        for host in f"localhost:{server.port}", "[::1]:80", "quotes.test", "QUOTES.test:1":
            assert http(server, path, Host=host)[0] == 200, host
        for host in "other.test", "localhost.other.test", "127.0.0.1.other.test", "":
            status, _, text = http(server, path, Host=host, Origin=f"http://{host}")
            assert status == 403 and "--allow-host" in text, host


def test_only_the_servers_own_pages_and_allowed_ones_are_answered(serve):
    allowed = "https://app.test"
    server = serve("--anonymous", "--allow-origin", f"{allowed}:443/")
    for origin in server.url.rstrip("/"), allowed:
        assert http(server, "/api/tables", Origin=origin)[0] == 200
        with websocket(server, origin=origin) as ws:
            ws.send(request(SNAPSHOT, "t"))
            assert ws.rows() == ROWS
    status, headers, _ = http(server, "/api/tables", "OPTIONS", Origin=allowed)
    assert (status, headers["Access-Control-Allow-Origin"]) == (204, allowed)

    for origin in "null", "http://app.test", f"{allowed}.other.test", "http://127.0.0.1:1":
        status, headers, _ = http(server, "/api/tables", Origin=origin)
        assert (status, headers["Access-Control-Allow-Origin"]) == (403, None)
        with pytest.raises(InvalidStatus, match="403"), websocket(server, origin=origin):
            pass


def test_a_page_cannot_call_grpc(server):
    from_page = flight.FlightCallOptions(headers=[(b"origin", b"http://other.test")])
    with pytest.raises(flight.FlightUnauthorizedError, match="web page"):
        get(server.flight(), "t", from_page)


def test_with_tls_every_client_works_and_nothing_is_said_in_the_clear(serve, tmp_path):
    chain, key = make_certificate(tmp_path / "own")
    server = serve("--anonymous", "--tls-cert", chain, "--tls-key", key)
    assert server.url.startswith("https://")

    trust = {"tls_root_certs": chain.read_bytes()}
    with pydeephaven.Session("127.0.0.1", server.port, use_tls=True, **trust) as session:
        assert session.open_table("t").to_arrow().to_pylist() == ROWS
    with websocket(server, ssl=ssl.create_default_context(cafile=chain)) as ws:
        ws.send(request(SNAPSHOT, "t"))
        assert ws.rows() == ROWS
    with pytest.raises(flight.FlightUnavailableError):
        get(server.flight(), "t")
    with socket.create_connection(("127.0.0.1", server.port), PATIENCE_SECONDS) as plain:
        plain.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")

    _, other_key = make_certificate(tmp_path / "other")
    flags = "--port", 0, "--tls-cert", chain, "--tls-key", other_key
    assert str(other_key) in refusal_to_start(*flags)
