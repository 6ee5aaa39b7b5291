"""Serves the report page over a workspace, on the loopback address only."""

import secrets
import socket
from typing import Any

import flask
import npe
from npe.files import to_json
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler
from werkzeug.serving import make_server as make_wsgi_server

from .access import require_token
from .explorer import Explorer, PipelineView
from .jobs import PendingError
from .numbered_routes import numbered_routes
from .page import page
from .requests import change_from, error_text, json_response, typed
from .workspace import Workspace

ADDRESS = "127.0.0.1"
MOST_REQUEST_BYTES = 1 << 20
MOST_PIPELINE_PROCESSORS = 400
PIPELINE_COLUMNS = 300
PIPELINE_COLUMNS_IN_ALL_ROWS = 20_000


class StaleError(Exception):
    """The run's files are no longer those that the question is about."""


def _pipeline_view(question: dict[str, Any]) -> PipelineView:
    processors = typed(question, "processors", list)[:MOST_PIPELINE_PROCESSORS]
    span = typed(question, "first", int), typed(question, "last", int)
    if not all(type(index) is int and 0 <= index < 2**31 for index in processors):
        raise npe.InputError("processors are named by their numbers")
    if not all(0 <= cycle < 2**53 for cycle in span):
        raise npe.InputError("that span of time lies outside the op")
    columns = min(PIPELINE_COLUMNS, PIPELINE_COLUMNS_IN_ALL_ROWS // max(1, len(processors)))
    return processors, *span, columns


def _stamp(workspace: Workspace, name: object) -> str | None:
    try:
        return workspace.run(str(name)).stamp
    except (npe.Error, OSError):
        return None  # Asking for the run itself says why.


def _answer(workspace: Workspace, explorer: Explorer, kind: str, question: dict[str, Any]) -> str:
    if kind == "workspace":
        return to_json({"runs": workspace.find_runs(), "devices": npe.devices()})
    if kind == "stamps":
        return to_json([_stamp(workspace, name) for name in typed(question, "runs", list)])
    if kind == "cancel":
        explorer.jobs.cancel(typed(question, "job", int))
        return "null"
    run = workspace.run(typed(question, "run", str))
    # The page names the files that it has seen, so that it never shows parts of two captures.
    if question.get("stamp", run.stamp) != run.stamp:
        raise StaleError
    if kind == "run":
        return explorer.run(run)
    if kind == "plan":
        return explorer.plan(run)
    if kind == "comparison":
        return explorer.comparison(run, workspace.run(typed(question, "baseline", str)))
    file = typed(question, "op", str)
    changes = [change_from(fields) for fields in typed(question, "changes", list)]
    if kind == "pipeline":
        return explorer.pipeline(run, file, changes, _pipeline_view(question))
    return (explorer.op if kind == "op" else explorer.advice)(run, file, changes)


def make_app(workspace: Workspace, explorer: Explorer, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    # Any port, since an SSH tunnel may use another.
    app.config.update(TRUSTED_HOSTS=["localhost", ADDRESS], MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
    require_token(app, token)
    app.register_blueprint(numbered_routes(workspace, explorer))

    empty_page = page(None).encode()

    @app.get("/")
    def index() -> bytes:
        return empty_page

    @app.post("/ask/<any(workspace,stamps,cancel,run,plan,comparison,op,advice,pipeline):kind>")
    def ask(kind: str) -> flask.Response:
        # Insisting on JSON keeps other sites' forms out: a browser would have to ask first.
        question = flask.request.get_json()
        try:
            answer = _answer(workspace, explorer, kind, question)
        except PendingError as pending:
            job = pending.job
            return json_response({"job": job.number, "title": job.title, "done": job.share_done})
        except StaleError:
            return json_response({"is_stale": True})
        except (npe.Error, OSError, MemoryError) as error:
            return json_response({"error": error_text(error)})
        return flask.Response(f'{{"answer":{answer}}}', mimetype="application/json")

    return app


class _SilentHandler(WSGIRequestHandler):
    def log(self, *_: object) -> None:
        """A request's line may hold the token."""


def make_server(workspace: Workspace, explorer: Explorer, port: int) -> tuple[BaseWSGIServer, str]:
    """The server, and the address that holds its token."""
    token = secrets.token_hex(24)
    app = make_app(workspace, explorer, token)
    try:
        listener = socket.create_server((ADDRESS, port))
    except OSError as error:
        raise npe.InputError(
            f"cannot listen on port {port}: {error.strerror}; try --port 0"
        ) from None
    with listener:
        server = make_wsgi_server(
            ADDRESS, port, app, threaded=True, request_handler=_SilentHandler, fd=listener.fileno()
        )
    return server, f"http://{ADDRESS}:{server.port}/?token={token}"
