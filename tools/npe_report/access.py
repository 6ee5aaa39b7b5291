"""Every user of the machine can reach the server's port, so each request must show a token."""

import hashlib
import hmac

import flask

from .api import json_response

REFUSAL = (
    "This needs the token in the address that npe view printed. Open that address, "
    "or send the header 'Authorization: Bearer TOKEN'."
)


def _matches(given: str | None, secret: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), secret.encode())


def require_token(app: flask.Flask, token: str) -> None:
    """A browser sends a host's cookies to all of its ports, and so to other users' servers too.

    So the cookie does not hold the token, and opens only the page, which has no data in it. That is
    enough for Reload and for links. The page keeps the token in its own port's local storage.
    """
    page_pass = hashlib.sha256(token.encode()).hexdigest()

    def cookie_name() -> str:
        # The port as the browser sees it, since tunnels may lead to equal ports of several hosts.
        return f"npe-view-{flask.request.host.partition(':')[2]}"

    @app.before_request
    def refuse_strangers() -> flask.Response | None:
        request = flask.request
        in_header = request.authorization.token if request.authorization else None
        if _matches(request.args.get("token"), token) or _matches(in_header, token):
            return None
        if request.path != "/":
            return json_response({"error": REFUSAL}, 403)
        if _matches(request.cookies.get(cookie_name()), page_pass):
            return None
        return flask.Response(REFUSAL, 403, mimetype="text/plain")

    @app.after_request
    def keep_private(response: flask.Response) -> flask.Response:
        if flask.request.path == "/" and response.status_code == 200:
            response.set_cookie(cookie_name(), page_pass, httponly=True, samesite="Lax")
        response.headers.update({"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"})
        return response
