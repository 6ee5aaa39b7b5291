"""What the server checks of a request, and how it replies."""

from typing import TypeVar

import flask
import npe
from npe.files import to_json

Value = TypeVar("Value")


def json_response(value: object, status: int = 200) -> flask.Response:
    return flask.Response(to_json(value), status, mimetype="application/json")


def error_text(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"cannot read {error.filename}: {error.strerror}"
    return "the server ran out of memory" if isinstance(error, MemoryError) else str(error)


def typed(question: object, name: str, kind: type[Value]) -> Value:
    value = question.get(name) if isinstance(question, dict) else None
    if not isinstance(value, kind):
        raise npe.InputError(f"the request's '{name}' is no {kind.__name__}")
    return value


def change_from(fields: dict[str, object]) -> npe.Change:
    """A device's name may be a file's, and a request must not name one."""
    try:
        change = npe.Change.from_dict(fields)
        change.flags  # noqa: B018
    except (TypeError, ValueError, AttributeError) as error:
        raise npe.InputError(f"a field of the change has the wrong form: {error}") from None
    if change.to_device is not None and change.to_device not in npe.devices():
        raise npe.InputError("the page can try only built-in devices")
    return change
