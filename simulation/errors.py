"""The errors that users see, and help in wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave is wrong. The message names the place and the remedy."""


class RunError(RuntimeError):
    """Some runs failed. The others are stored, and the same command tries the failed ones again."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the likely spelling, or else the choices."""
    choices = sorted(known)
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower(), by_lower_case, n=1)
    return f"Did you mean '{by_lower_case[close[0]]}'?" if close else f"Choose from: {', '.join(choices)}."
