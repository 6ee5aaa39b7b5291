"""The server of `npe view`, without a browser."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlsplit

import npe
import pytest
from helpers import ROOT, dram_readers, grid, reader, save
from npe_report import jobs
from npe_report.explorer import Explorer
from npe_report.server import make_app
from npe_report.workspace import Workspace


@contextlib.contextmanager
def served(path, *flags, stderr=None):
    command = [Path(sys.executable).parent / "npe", "view", path, "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    top = tmp_path_factory.mktemp("workspace")
    for name, noc in (("first", 1), ("second", 0)):
        dram_readers(grid(4, 4), 16, 4096, noc=noc).save_trace(top / name / ".logs", 1)
    return top


@pytest.fixture(scope="module")
def server(workspace):
    with served(workspace) as address:
        yield address


def token_of(server):
    return urlsplit(server).query.removeprefix("token=")


def send(server, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(server).netloc)
    headers = {"Content_Type": "application/json"} | headers
    connection.request(
        "GET" if body is None else "POST",
        path,
        None if body is None else json.dumps(body),
        {name.replace("_", "-"): value for name, value in headers.items()},
    )
    return connection.getresponse()


def fetch(server, path, body=None, **headers):
    response = send(server, path, body, Authorization=f"Bearer {token_of(server)}", **headers)
    return response.status, response.read().decode()


def get(server, path, body=None):
    status, text = fetch(server, path, body)
    assert status == 200
    return json.loads(text)


def error_of(server, path, body=None):
    status, text = fetch(server, path, body)
    return status, json.loads(text)["error"]


def test_every_route_refuses_a_request_without_the_token(workspace):
    app = make_app(Workspace(workspace), Explorer({"model": "fast"}, []), "secret")
    routes = [
        (method, re.sub(r"<.*?>", "0", rule.rule))
        for rule in app.url_map.iter_rules()
        for method in rule.methods
    ]
    assert {("GET", "/"), ("POST", "/api/runs/0/ops/0/whatif")} < set(routes)
    for method, path in [*routes, ("GET", "/unknown")]:
        for wrong in ("", "secre", "secrets", "sécret"):
            for shown in (
                {},
                {"query_string": {"token": wrong}},
                {"headers": {"Authorization": f"Bearer {wrong}"}},
            ):
                response = app.test_client().open(path, method=method, **shown)
                assert response.status_code == 403
                assert "Set-Cookie" not in response.headers


def test_the_token_comes_in_the_query_or_a_header_and_the_cookie_opens_only_the_page(server):
    token = token_of(server)
    assert send(server, f"/api/runs?token={token}").status == 200
    for scheme in ("Bearer", "token"):
        assert send(server, "/api/runs", Authorization=f"{scheme} {token}").status == 200
    opened = send(server, f"/?token={token}")
    assert opened.headers["Referrer-Policy"] == "no-referrer"
    assert token not in opened.read().decode() + str(opened.headers)
    cookie, *attributes = opened.headers["Set-Cookie"].split("; ")
    assert cookie.startswith(f"npe-view-{urlsplit(server).port}=")
    assert {"HttpOnly", "SameSite=Lax"} < set(attributes)
    assert send(server, "/", Cookie=cookie).status == 200
    assert send(server, "/", Cookie=cookie[:-1]).status == 403
    assert send(server, "/api/runs", Cookie=cookie).status == 403
    assert send(server, f"/api/runs?token={cookie.split('=')[1]}").status == 403


def test_each_start_has_its_own_token_which_is_never_logged(server, workspace, tmp_path):
    with (tmp_path / "log").open("w") as log, served(workspace, stderr=log) as other:
        token = token_of(other)
        assert send(server, f"/api/runs?token={token}").status == 403
        assert send(other, f"/api/runs/9?token={token}").status == 404
        with socket.create_connection(("127.0.0.1", urlsplit(other).port)) as connection:
            connection.sendall(f"GET /two words?token={token} HTTP/1.1\r\n\r\n".encode())
            assert b"400" in connection.recv(4096)
    assert len(token) == 48
    assert token not in (tmp_path / "log").read_text()


def test_the_server_answers_only_its_own_host_and_workspace(server, workspace, tmp_path):
    assert urlsplit(server).hostname == "127.0.0.1"
    assert fetch(server, "/api/runs", Host="localhost:9000")[0] == 200
    assert fetch(server, "/api/runs", Host="other.example")[0] == 400
    for path in ("/first/.logs/topology.json", "/api/runs/9", "/api/runs/0/ops/9", "/../outside"):
        assert fetch(server, path)[0] == 404
    assert fetch(server, "/api/runs/0/ops/0/whatif", {}, Content_Type="text/plain")[0] == 415
    from_file = {"to_device": str(tmp_path)}
    assert "built-in" in get(server, "/api/runs/0/ops/0/whatif", from_file)["error"]
    assert "built-in" in get(server, "/api/runs/0/ops/0/whatif", [{}, from_file])["error"]

    dram_readers([(0, 0)], 1, 64).save_trace(tmp_path)
    trace = next(tmp_path.glob("noc_trace*"))
    (workspace / "linked").symlink_to(tmp_path)
    (workspace / "leaky").mkdir()
    (workspace / "leaky" / trace.name).symlink_to(trace)
    assert [run["name"] for run in get(server, "/api/runs")["runs"]] == ["first", "second"]
    for name in ("linked", "leaky", str(tmp_path), f"../{tmp_path.name}"):
        assert get(server, f"/api/runs/stamps?key={name}") == [{"id": None, "stamp": None}]

    late_link = workspace / "second" / ".logs" / "profile_log_device.csv"
    late_link.symlink_to(trace)
    assert "outside the workspace" in error_of(server, "/api/runs/1")[1]
    assert get(server, "/api/runs/stamps?key=second") == [{"id": 1, "stamp": None}]
    late_link.unlink()


@pytest.mark.parametrize(
    ("request_end", "body", "status", "cause"),
    [
        ("/whatif", {"cores": 3}, 200, "wrong form"),
        ("/whatif", [3], 200, "change"),
        ("?part=all", None, 400, "'part' is result"),
        ("?part=pipeline&processor=999", None, 400, "no processor 999"),
        ("?part=pipeline&processor=-1", None, 400, "by their numbers"),
        ("?part=pipeline&first=20&last=10", None, 400, "no span of time"),
        ("?part=pipeline&last=1e99", None, 400, "cycles of the op"),
        ("?stamp=older", None, 409, "files have changed"),
    ],
)
def test_a_malformed_request_is_answered_with_its_fault(server, request_end, body, status, cause):
    given_status, error = error_of(server, f"/api/runs/0/ops/0{request_end}", body)
    assert given_status == status
    assert cause in error


def test_the_manual_shows_every_route(workspace):
    app = make_app(Workspace(workspace), Explorer({"model": "fast"}, []), "secret")
    routes = {
        (method, re.sub(r"<int:(\w+)>", lambda name: name[1].upper(), rule.rule))
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }
    manual = (ROOT / "docs" / "reports.md").read_text()
    assert routes == {("GET", "/"), *re.findall(r"`(GET|POST|DELETE) ([\w/]+)", manual)}


def test_the_routes_keep_their_keys(server, workspace):
    assert get(server, "/api/runs")["runs"][1].items() >= {"id": 1, "name": "second"}.items()
    run = get(server, "/api/runs/0")
    assert run.keys() >= {"title", "version", "ops", "errors", "zone_sources"}
    assert run["ops"][0].keys() >= {"name", "label", "time_us", "chips", "warnings", "system"}
    (pair,) = get(server, "/api/runs/0/against/1")
    assert pair["b_us"] == run["ops"][0]["time_us"]

    op = get(server, "/api/runs/0/ops/0")
    assert op["bottleneck"].startswith("Bound by")
    assert op["result"]["findings"]["advice"][0]["text"] in op["advice"][0]
    assert op["detail"].keys() >= {"device", "windows", "links", "flows", "traffic", "pipeline"}

    changed = get(server, "/api/runs/0/ops/0/whatif", {"swap_noc": True})["result"]
    (expected,) = npe.whatif(workspace / "first", npe.Change(swap_noc=True)).ops
    assert changed["predicted_cycles"] == expected.predicted_cycles


def test_parts_lists_of_changes_plans_and_summaries(server, workspace):
    (seen,) = get(server, "/api/runs/stamps?key=first")
    run = f"/api/runs/{seen['id']}"
    changes = [{"swap_noc": True}, {"scale_bytes": 2}]
    whatif = f"{run}/ops/0/whatif?stamp={seen['stamp']}"
    whole, op = get(server, whatif, changes), get(server, f"{whatif}&part=result", changes)
    assert op["flags"] == "--swap-noc --then --scale-bytes 2"
    assert (op["detail"], "advice" in op) == (whole["detail"], False)
    assert get(server, f"{whatif}&part=advice", changes)["lines"] == whole["advice"]
    pipeline = get(server, f"{run}/ops/0?part=pipeline&processor=3&processor=5")
    assert [row["processor"] for row in pipeline["rows"]] == [3, 5]

    assert (
        get(server, f"{run}/plan")["planned_ns"] == npe.OpSet(workspace / "first").plan().planned_ns
    )
    summary = get(server, f"{run}/against/1?summary=yes")
    assert summary["rows"] == get(server, f"{run}/against/1")
    assert summary["command"].startswith("npe diff")


def test_view_takes_reading_options_and_op_files(cli, tmp_path):
    file = save(tmp_path / "capped", reader(size=8160))
    npe.ops.relu([64, 64]).save(tmp_path / "calls" / "relu.json")
    with served(tmp_path, "--saturated-bytes", "16384") as server:
        ids = {run["key"]: run["id"] for run in get(server, "/api/runs")["runs"]}
        op = get(server, f"/api/runs/{ids['capped']}/ops/0?part=result")
        call = get(server, f"/api/runs/{ids['calls']}/ops/0?part=result")["call"]
    assert op["result"]["transfer_bytes"] == 16384
    assert op["command"] == f"npe analyze {file.parent} --saturated-bytes 16384 --id 1"
    assert call["inputs"][0]["shape"] == [64, 64]
    assert "N151" in cli("view", tmp_path, "--device", "N151", status=2, timeout=30).stderr


def test_the_oldest_answers_are_forgotten():
    pool, done = jobs.Jobs(), []

    def ask_for(key):
        size = jobs.MOST_KEPT_BYTES // 10
        jobs.awaited(
            lambda: pool.result(key, "", lambda _: done.append(key), size_bytes=lambda _: size)
        )

    for key in [*range(20), 19, 12, 0]:
        ask_for(key)
    assert done == [*range(20), 0]


def test_a_job_that_nobody_asks_for_is_given_up(monkeypatch):
    monkeypatch.setattr(jobs, "ABANDONED_AFTER_S", 0.5)
    ended = threading.Event()

    def endless(on_progress):
        try:
            while not ended.wait(0.01):
                on_progress(0.5)
        finally:
            ended.set()

    with pytest.raises(jobs.PendingError):
        jobs.Jobs().result("key", "", endless)
    was_given_up = ended.wait(10)
    ended.set()
    assert was_given_up
