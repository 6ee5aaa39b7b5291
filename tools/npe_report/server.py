"""Serves the report page over a workspace, on the loopback address only."""

import secrets
import socket

import flask
import npe
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler
from werkzeug.serving import make_server as make_wsgi_server

from .access import require_token
from .api import api_routes
from .explorer import Explorer
from .page import page
from .workspace import Workspace

ADDRESS = "127.0.0.1"
MOST_REQUEST_BYTES = 1 << 20


def make_app(workspace: Workspace, explorer: Explorer, token: str) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    # Any port, since an SSH tunnel may use another.
    app.config.update(TRUSTED_HOSTS=["localhost", ADDRESS], MAX_CONTENT_LENGTH=MOST_REQUEST_BYTES)
    require_token(app, token)
    app.register_blueprint(api_routes(workspace, explorer))

    empty_page = page(None).encode()

    @app.get("/")
    def index() -> bytes:
        return empty_page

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
