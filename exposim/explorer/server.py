"""The explorer's web server, which answers only its own page on this machine."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from bokeh.document import Document
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPHeaders, HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets
from tornado.web import ErrorHandler, OutputTransform, RedirectHandler, RequestHandler

from exposim.explorer.opening import Opening
from exposim.explorer.tab import Tab
from exposim.simulation.errors import InputError

LOOPBACK = "127.0.0.1"
_HEADERS = {
    # Bokeh needs inline scripts and styles, and eval. Nothing can be loaded from or sent to another origin.
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'unsafe-inline' 'unsafe-eval' blob:; "
    "style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Headers(OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, HTTPHeaders, bytes]:
        headers.update(_HEADERS)
        return status_code, headers, chunk


class _Guarded(BokehTornado):
    """Refuses every request, the websocket's too, that lacks the token or names another host or origin."""

    def __init__(self, opening: Opening, port: int) -> None:
        self.token, self._hosts = secrets.token_urlsafe(24), [f"{LOOPBACK}:{port}", f"localhost:{port}"]

        self.ticket: str | None = secrets.token_urlsafe(24)
        """Leads to the page once. It is for the browser's command line, which other users can read."""

        loop = asyncio.get_running_loop()

        def open_tab(document: Document) -> None:
            Tab(opening, document, loop)

        super().__init__(
            open_tab,
            prefix=self.token,
            extra_websocket_origins=self._hosts,
            sign_sessions=True,
            secret_key=secrets.token_bytes(32),
            include_headers=[],
            include_cookies=[],
            check_unused_sessions_milliseconds=2000,
            websocket_max_message_size_bytes=100_000,
            transforms=[_Headers],
        )

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        host, token = request.headers.get("Host"), request.path.removeprefix("/").partition("/")[0]
        if host in self._hosts and request.headers.get("Origin") in (None, f"http://{host}"):
            if secrets.compare_digest(token.encode(), self.token.encode()):
                return super().find_handler(request, **kwargs)
            if self.ticket and secrets.compare_digest(token.encode(), self.ticket.encode()):
                self.ticket, onward = None, {"url": f"/{self.token}/", "permanent": False}
                return self.get_handler_delegate(request, RedirectHandler, onward)
        return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})

    def log_request(self, handler: RequestHandler) -> None:
        """Paths hold the token, so none is logged."""


def serve(opening: Opening, port: int, announce: Callable[[str, str], None]) -> None:
    """Serve until interrupted. `announce` is given the page's address, and one that works only once."""

    async def listen() -> None:
        try:
            sockets = bind_sockets(port, LOOPBACK)
        except OSError as error:
            raise InputError(f"--port {port}: {error.strerror}. Choose another, or leave it out.") from None
        application = _Guarded(opening, bound := sockets[0].getsockname()[1])
        (http := HTTPServer(application)).add_sockets(sockets)
        BaseServer(IOLoop.current(), application, http).start()
        # On a thread, as opening a browser may not return until the page has loaded.
        addresses = (f"http://{LOOPBACK}:{bound}/{key}/" for key in (application.token, application.ticket))
        await asyncio.to_thread(announce, *addresses)
        await asyncio.Event().wait()

    with suppress(KeyboardInterrupt):
        asyncio.run(listen())
