"""Serves the report page over a workspace, on the loopback address only."""

import logging
import socket
from typing import Any

import flask
import npe
from npe.files import to_json
from werkzeug.serving import BaseWSGIServer
from werkzeug.serving import make_server as make_wsgi_server

from .page import comparison, op_data, page, run_data
from .workspace import Workspace

ADDRESS = "127.0.0.1"
MOST_REQUEST_BYTES = 1 << 20


def _json(value: object, status: int = 200) -> flask.Response:
    return flask.Response(to_json(value), status, mimetype="application/json")


def _requested_change() -> npe.Change:
    # Insisting on JSON keeps other sites' forms out: a browser would have to ask first.
    change = npe.Change.from_dict(flask.request.get_json())
    if change.to_device is not None and change.to_device not in npe.devices():
        raise npe.InputError("the page can try only built-in devices")
    return change


def make_app(workspace: Workspace) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    # Any port, since an SSH tunnel may use another.
    app.config.update(TRUSTED_HOSTS=["localhost", ADDRESS], MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
    app.register_error_handler(IndexError, lambda _: _json({"error": "no such run or op"}, 404))
    app.register_error_handler(npe.Error, lambda error: _json({"error": str(error)}, 400))

    def detail(run: int, op: int, *changes: npe.Change) -> flask.Response:
        ops, analysis = workspace.run(run)
        simulated = ops.run(analysis.ops[op], *changes)
        return _json(op_data(simulated, analysis.ops[op], simulated.findings()))

    @app.get("/")
    def index() -> str:
        return page(None)

    @app.get("/api/runs")
    def runs() -> flask.Response:
        return _json({"runs": workspace.find_runs(), "devices": npe.devices()})

    @app.get("/api/runs/<int:run>")
    def one_run(run: int) -> flask.Response:
        return _json(run_data(*workspace.run(run)))

    @app.get("/api/runs/<int:run>/against/<int:baseline>")
    def compare(run: int, baseline: int) -> flask.Response:
        return _json(comparison(workspace.run(baseline)[1], workspace.run(run)[1]))

    @app.get("/api/runs/<int:run>/ops/<int:op>")
    def one_op(run: int, op: int) -> flask.Response:
        return detail(run, op)

    @app.post("/api/runs/<int:run>/ops/<int:op>/whatif")
    def whatif(run: int, op: int) -> flask.Response:
        try:
            return detail(run, op, _requested_change())
        except npe.Error as error:
            return _json({"error": str(error)})  # A slip in the form is an answer, not a fault.

    return app


def make_server(path: str, port: int, engine: dict[str, Any]) -> BaseWSGIServer:
    app = make_app(Workspace(path, engine))
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise npe.InputError(
            f"cannot listen on port {port}: {error.strerror}; try --port 0"
        ) from None
    with listener:
        return make_wsgi_server(ADDRESS, port, app, threaded=True, fd=listener.fileno())
