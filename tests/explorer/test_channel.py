"""What the server takes from the page."""

import asyncio
import queue
from unittest.mock import AsyncMock, MagicMock

import pytest

pytest.importorskip("bokeh", reason="the extra `explore` is not installed")


def test_a_crafted_message_cannot_change_or_create_a_model():
    from bokeh.document import Document
    from bokeh.models import CustomAction
    from bokeh.protocol import Protocol

    from exposim.explorer.channel import Channel

    server, client, events = Document(title="kept"), Document(), []
    Channel(server, loop=None, carry_out=None, show=None)
    client.on_change(lambda event: events.append(event))
    client.title = "changed"
    client.add_root(CustomAction(name="planted"))  # its `icon` can be a file, which Bokeh would read
    Protocol().create("PATCH-DOC", events).apply_to_document(server)
    Protocol().create("PUSH-DOC", client).push_to_document(server)
    assert (server.title, [root.name for root in server.roots]) == ("kept", ["mailbox"])


def test_a_command_that_bokeh_delivers_on_a_thread_is_carried_out():
    from exposim.explorer.channel import Channel

    async def deliver():
        document, commands = MagicMock(session_context=AsyncMock()), queue.Queue()
        Channel(document, asyncio.get_running_loop(), commands.put, show=None)
        event = {"attr": "command", "new": '{"serial": 7, "action": "step"}'}
        await asyncio.to_thread(document.apply_json_patch, MagicMock(content={"events": [event]}))
        return await asyncio.to_thread(commands.get, timeout=30)

    assert asyncio.run(deliver()).serial == 7
