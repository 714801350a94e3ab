"""One browser tab: it carries out the page's commands, and answers each with what has changed.

The page asks for the next frame once it has drawn the last. So frames never pile up in a slow browser, and a
tab that is closed or hidden causes no work.
"""

import logging
from asyncio import AbstractEventLoop
from functools import partial
from typing import Any

from bokeh.document import Document

from exposim.explorer.channel import Channel, Command
from exposim.explorer.comparison import NAMES, Comparison
from exposim.explorer.markup import PARTS, TEMPLATES, settings_parts
from exposim.explorer.opening import Opening
from exposim.explorer.panel import Group, Note, Panel
from exposim.explorer.people import People
from exposim.explorer.player import SPEEDS, Player
from exposim.explorer.view import HISTORIES, View
from exposim.simulation.errors import InputError


class Tab:
    """Has its own comparison, which no other tab can change."""

    def __init__(self, opening: Opening, document: Document, loop: AbstractEventLoop) -> None:
        self._comparison, self._view, self._player = Comparison(opening), View(), Player()
        self._panel, self._people = Panel(self._comparison), People(self._comparison)
        self._view.start(self._comparison, self._people)
        self._notes: dict[str, Note] = {}
        self._sent: dict[str, str] = {}
        self._file: tuple[str, str] | None = None
        self._groups: dict[str, Group] = {}
        scenario = opening.starts[0]
        document.title, document.template = f"{scenario.name} · exposim", TEMPLATES.get_template("page.html")
        document.template_variables.update(
            scenario=scenario, groups=self._panel.groups, histories=HISTORIES, speeds=SPEEDS, parts=PARTS
        )
        for plot in self._view.plots:
            document.add_root(plot)
        self._channel = Channel(document, loop, self._try, self._shown)

    def _try(self, command: Command) -> None:
        if command.action != "frame":
            self._notes = {}
        try:
            self._carry_out(command)
        except InputError as error:
            self._notes[command.target or "run"] = Note(str(error), True)
        except Exception as error:  # a plug-in can raise any, and the page must still get its answer
            logging.getLogger(__name__).exception("The explorer could not carry out a command.")
            self._notes[command.target or "run"] = Note(f"{type(error).__name__}: {error}", True)

    def _carry_out(self, command: Command) -> None:
        comparison, player, people = self._comparison, self._player, self._people
        worlds, advance = comparison.worlds, partial(comparison.advance, consumer=people.rows["consumer"])
        match command.action, command.target:
            case "frame", _:
                player.frame(partial(advance, is_wanted=lambda: not self._channel.waiting))
            case "play", _:
                player.play(command.text == "true")
            case "step", _:
                player.play(False)
                advance(1)
            case "reset", _:
                player.play(False)
                comparison.reset()
                self._panel.notes.clear()
            case "export", _:
                self._file = f"{comparison.starts[0].name}-explored.toml", comparison.export()
            case "next" | "previous", "consumer" | "producer":
                people.move(command.target, 1 if command.action == "next" else -1)
            case "pick", "A" | "B":
                tapped = self._view.maps[NAMES.index(command.target)]
                people.rows["producer"] = tapped.nearest(*map(float, command.text.split()))
            case "set", "consumer" | "producer":
                people.choose(command.target, command.text)
            case "set", "speed":
                player.speed = command.text if command.text in SPEEDS else player.speed
            case "set", "metric-0" | "metric-1" | "metric-2":
                if command.text in self._view.choices:
                    self._view.picked[int(command.target[-1])] = command.text
            case "set", _:
                self._panel.change(command.target, command.text)
        if comparison.stopped:
            player.play(False)
        if comparison.worlds is not worlds:
            self._people = People(comparison, people)
            self._view.start(comparison, self._people)

    def _shown(self, command: Command) -> dict[str, Any]:
        comparison, people, groups = self._comparison, self._people, self._panel.groups
        # So that a setting's control answers quickly, plots are left to the page's next frame.
        playing, put_off = self._player.playing, self._channel.waiting > 0 or "/" in command.target
        parts = {} if put_off else self._view.draw(playing, command.target)
        if groups is not self._groups:
            parts, self._groups = parts | settings_parts(comparison, groups), groups
        values = {side: people.ids(side)[row] for side, row in people.rows.items()}
        values |= {f"metric-{place}": name for place, name in enumerate(self._view.metrics)}
        values["speed"] = self._player.speed
        for name, group in groups.items():
            values |= {f"{name}/{control.key}": control.value for control in group.controls}
        notes = self._panel.notes | self._notes
        if comparison.stopped:
            notes.setdefault("run", Note(f"{comparison.stopped} Press Reset to start again.", True))
        changed = {place: html for place, html in parts.items() if self._sent.get(place) != html}
        self._sent |= changed
        shown = {"parts": changed, "values": values, "notes": notes, "colours": comparison.colours}
        file, self._file = self._file, None
        return shown | {"playing": playing, "undrawn": put_off, "wait": self._player.wait, "file": file}
