"""The one way between the page and the server: commands in, and answers out."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

from bokeh.core.properties import String
from bokeh.document import Document
from bokeh.events import ConnectionLost, DocumentReady
from bokeh.model import DataModel
from bokeh.models import CustomJS
from pydantic import BaseModel, Field, ValidationError

from exposim.explorer.markup import TEMPLATES


class Command(BaseModel):
    """All that the page can ask for."""

    serial: int
    action: Literal["show", "frame", "play", "step", "reset", "export", "set", "next", "previous", "pick"]
    target: str = Field("", max_length=1000)
    text: str = Field("", max_length=1000)


class Mailbox(DataModel):
    """The page writes its commands here, and reads the answers, both as JSON."""

    command = String()
    answer = String()


class Channel:
    """Gives the page its script, and takes its commands one by one.

    `carry_out` runs on a thread, so that other tabs are answered meanwhile, and must not touch the document.
    `show` may, and gives the answer.
    """

    def __init__(
        self,
        document: Document,
        loop: asyncio.AbstractEventLoop,
        carry_out: Callable[[Command], None],
        show: Callable[[Command], dict[str, Any]],
    ) -> None:
        self._document, self._loop, self._carry_out, self._show = document, loop, carry_out, show
        self._mailbox, self._turn = Mailbox(name="mailbox"), asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self.waiting = 0
        """How many commands wait for the one in progress."""
        document.add_root(self._mailbox)
        script = TEMPLATES.get_template("page.js").render()
        document.js_on_event(DocumentReady, CustomJS(args={"mailbox": self._mailbox}, code=script))
        document.js_on_event(ConnectionLost, CustomJS(code="document.body.classList.add('lost')"))
        document.config.update(reconnect_session=False, notify_connection_status=False)
        # Bokeh would let a client change or create any of its models, and some of those open a file by name.
        vars(document).update(apply_json_patch=self._receive, replace_with_json=lambda *_: None)

    def _receive(self, patch: Any, **_: Any) -> None:
        """Bokeh calls this on the server's loop or, from version 3.10, on a thread."""
        for event in patch.content["events"]:
            if event.get("attr") == "command":
                with suppress(ValidationError):
                    command = Command.model_validate_json(event.get("new"))
                    self._loop.call_soon_threadsafe(self._start, command)

    def _start(self, command: Command) -> None:
        self._tasks.add(task := asyncio.create_task(self._answer(command)))
        task.add_done_callback(self._tasks.discard)

    async def _answer(self, command: Command) -> None:
        async def send(_: Document) -> None:
            self._mailbox.update(answer=json.dumps(self._show(command) | {"serial": command.serial}))

        session = self._document.session_context
        assert session is not None
        self.waiting += 1
        async with self._turn:
            self.waiting -= 1
            await asyncio.to_thread(self._carry_out, command)
            await session.with_locked_document(send)
