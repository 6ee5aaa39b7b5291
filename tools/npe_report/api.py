"""The HTTP API that docs/reports.md shows. The page uses it as scripts do."""

import json
import re
from collections.abc import Callable
from typing import Any

import flask
import npe
from flask import request
from npe.files import to_json

from .explorer import Explorer, PipelineView
from .jobs import PendingError, awaited
from .workspace import RunFiles, Workspace

MOST_PIPELINE_PROCESSORS = 400
PIPELINE_COLUMNS = 300
PIPELINE_COLUMNS_IN_ALL_ROWS = 20_000


def json_response(value: object, status: int = 200) -> flask.Response:
    return flask.Response(to_json(value), status, mimetype="application/json")


def _once_done(answer: Callable[[], str]) -> flask.Response:
    text = answer() if request.args.get("wait") == "no" else awaited(answer)
    return flask.Response(text, mimetype="application/json")


def _explain(error: Exception) -> flask.Response:
    if isinstance(error, PendingError):
        job = error.job
        return json_response({"job": job.number, "title": job.title, "done": job.share_done}, 202)
    if isinstance(error, IndexError):
        return json_response({"error": "no such run or op"}, 404)
    if isinstance(error, MemoryError):
        return json_response({"error": "the server ran out of memory"}, 500)
    if isinstance(error, OSError):
        return json_response({"error": f"cannot read {error.filename}: {error.strerror}"}, 400)
    # That a what-if cannot be done is an answer to it, and no fault.
    return json_response({"error": str(error)}, 200 if request.method == "POST" else 400)


def _change_from(fields: Any) -> npe.Change:
    """A device's name may be a file's, and a request must not name one."""
    try:
        change = npe.Change.from_dict(fields)
        change.flags  # noqa: B018
    except (TypeError, ValueError, AttributeError) as error:
        raise npe.InputError(f"a field of the change has the wrong form: {error}") from None
    if change.to_device is not None and change.to_device not in npe.devices():
        raise npe.InputError("the server can try only built-in devices")
    return change


def _pipeline_view() -> PipelineView:
    listed = request.args.getlist("processor")[:MOST_PIPELINE_PROCESSORS]
    first, last = request.args.get("first", "0"), request.args.get("last", "0")
    if not all(re.fullmatch("[0-9]{1,9}", index) for index in listed):
        raise npe.InputError("processors are named by their numbers")
    if not all(re.fullmatch("[0-9]{1,15}", cycle) for cycle in (first, last)):
        raise npe.InputError("'first' and 'last' are cycles of the op")
    columns = min(PIPELINE_COLUMNS, PIPELINE_COLUMNS_IN_ALL_ROWS // max(1, len(listed)))
    return [*map(int, listed)], int(first), int(last), columns


def _op_answer(explorer: Explorer, run: RunFiles, position: int, changes: list[npe.Change]) -> str:
    about = run, explorer.analysis(run).ops[position], changes
    match request.args.get("part"):
        case "result":
            return explorer.op(*about)
        case "advice":
            return explorer.advice(*about)
        case "pipeline":
            return explorer.pipeline(*about, _pipeline_view())
        case None:
            op, advice = map(json.loads, (explorer.op(*about), explorer.advice(*about)))
            op["result"]["findings"] = advice["findings"]
            return to_json(op | {"advice": advice["lines"]})
    raise npe.InputError("'part' is result, advice or pipeline")


def api_routes(workspace: Workspace, explorer: Explorer) -> flask.Blueprint:
    routes = flask.Blueprint("api", __name__, url_prefix="/api")
    for kind in (PendingError, IndexError, MemoryError, OSError, npe.Error):
        routes.register_error_handler(kind, _explain)

    def files_of(run: int) -> RunFiles:
        files = workspace.run(run)
        # A client names the files that it has seen, so that it never mixes parts of two captures.
        if request.args.get("stamp", files.stamp) != files.stamp:
            flask.abort(json_response({"error": "the run's files have changed"}, 409))
        return files

    @routes.get("/runs")
    def runs() -> flask.Response:
        return json_response({"runs": workspace.find_runs(), "devices": npe.devices()})

    @routes.get("/runs/stamps")
    def stamps() -> flask.Response:
        return json_response([*map(workspace.id_and_stamp, request.args.getlist("key"))])

    @routes.get("/runs/<int:run>")
    def one_run(run: int) -> flask.Response:
        files = files_of(run)
        return _once_done(lambda: explorer.run(files))

    @routes.get("/runs/<int:run>/memory")
    def memory(run: int) -> flask.Response:
        files = files_of(run)
        return _once_done(lambda: explorer.memory(files))

    @routes.get("/runs/<int:run>/source")
    def source(run: int) -> flask.Response:
        files = files_of(run)
        return _once_done(lambda: explorer.source(files))

    @routes.get("/runs/<int:run>/plan")
    def plan(run: int) -> flask.Response:
        files = files_of(run)
        return _once_done(lambda: explorer.plan(files))

    @routes.get("/runs/<int:run>/against/<int:baseline>")
    def compare(run: int, baseline: int) -> flask.Response:
        sides = files_of(run), workspace.run(baseline)
        if request.args.get("summary") == "yes":
            return _once_done(lambda: explorer.comparison(*sides))
        return _once_done(lambda: to_json(json.loads(explorer.comparison(*sides))["rows"]))

    @routes.get("/runs/<int:run>/ops/<int:op>")
    @routes.post("/runs/<int:run>/ops/<int:op>/whatif")
    def one_op(run: int, op: int) -> flask.Response:
        sent = request.get_json() if request.method == "POST" else []
        changes = [*map(_change_from, sent if isinstance(sent, list) else [sent])]
        files = files_of(run)
        return _once_done(lambda: _op_answer(explorer, files, op, changes))

    @routes.delete("/jobs/<int:job>")
    def cancel(job: int) -> flask.Response:
        explorer.jobs.cancel(job)
        return json_response({})

    return routes
