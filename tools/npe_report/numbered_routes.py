"""The routes that name runs and ops by number and wait for their answers. Scripts rely on them."""

import json
from typing import Any

import flask
import npe

from .explorer import Explorer
from .jobs import awaited
from .requests import change_from, error_text, json_response
from .workspace import RunFiles, Workspace

COLUMNS = 320
MIXED = 3


def _activity_digits(side: dict[str, Any] | None, middles: range) -> str:
    """0 for issuing, 1 for waiting and 2 for computing, or what a mixture has most of."""
    if side is None:
        return ""
    end = side["start"]
    digits = " " * len(range(middles.start, end, middles.step))
    for cycles, activity, *more in side["stretches"]:
        end += cycles
        shown = activity
        if activity == MIXED:
            parts = [*more[:2], cycles - sum(more[:2])]
            shown = parts.index(max(parts))
        digits = digits.ljust(len(range(middles.start, end, middles.step)), str(shown))
    return digits


def _in_columns(pipeline: dict[str, Any]) -> dict[str, Any]:
    column_cycles = pipeline["last"] // COLUMNS + 1
    middles = range(column_cycles // 2, pipeline["last"], column_cycles)
    rows = pipeline["rows"]
    path = {
        column: [row["processor"], cause]
        for row in rows
        for start, end, _, cause in row["path"]
        for column in range(*(len(range(middles.start, at, column_cycles)) for at in (start, end)))
    }
    return {
        "column_cycles": column_cycles,
        "predicted": [_activity_digits(row["predicted"], middles) for row in rows],
        "measured": [_activity_digits(row["measured"], middles) for row in rows],
        "path": [path[column] for column in sorted(path)],
    }


def numbered_routes(workspace: Workspace, explorer: Explorer) -> flask.Blueprint:
    routes = flask.Blueprint("numbered", __name__, url_prefix="/api/runs")
    routes.register_error_handler(
        IndexError, lambda _: json_response({"error": "no such run or op"}, 404)
    )
    for kind in (npe.Error, OSError):
        routes.register_error_handler(
            kind, lambda error: json_response({"error": error_text(error)}, 400)
        )

    def files_of(number: int) -> RunFiles:
        return workspace.run(workspace.name_of(number))

    def detail(number: int, position: int, *changes: npe.Change) -> flask.Response:
        run = files_of(number)
        file = awaited(lambda: explorer.analysis(run)).ops[position].files[0]
        op = json.loads(awaited(lambda: explorer.op(run, file, changes)))
        advice = json.loads(awaited(lambda: explorer.advice(run, file, changes)))
        view = (list(range(len(op["result"]["processors"]))), 0, 0, COLUMNS)
        pipeline = json.loads(awaited(lambda: explorer.pipeline(run, file, changes, view)))
        op["result"]["findings"] = advice["findings"]
        op["detail"]["pipeline"] = _in_columns(pipeline)
        return json_response(op | {"advice": advice["lines"]})

    @routes.get("")
    def runs() -> flask.Response:
        return json_response({"runs": workspace.find_runs(), "devices": npe.devices()})

    @routes.get("/<int:run>")
    def one_run(run: int) -> flask.Response:
        files = files_of(run)
        return flask.Response(awaited(lambda: explorer.run(files)), mimetype="application/json")

    @routes.get("/<int:run>/against/<int:baseline>")
    def compare(run: int, baseline: int) -> flask.Response:
        sides = files_of(run), files_of(baseline)
        return json_response(json.loads(awaited(lambda: explorer.comparison(*sides)))["rows"])

    @routes.get("/<int:run>/ops/<int:op>")
    def one_op(run: int, op: int) -> flask.Response:
        return detail(run, op)

    @routes.post("/<int:run>/ops/<int:op>/whatif")
    def whatif(run: int, op: int) -> flask.Response:
        try:
            return detail(run, op, change_from(flask.request.get_json()))
        except npe.Error as error:
            return json_response({"error": str(error)})  # A slip is an answer, not a fault.

    return routes
