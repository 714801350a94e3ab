"""`Reranker`: a policy in service, which remembers from one call to the next."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Self

import pandas as pd
from filelock import FileLock
from numpy.typing import ArrayLike

from exposim.ranking_files import Columns, Source, as_input
from exposim.reranking import AttentionLike, PolicyLike, fresh_unless, reported
from exposim.simulation.core.arrays import Floats, Ints
from exposim.simulation.data.lists import read_lists
from exposim.simulation.errors import InputError
from exposim.simulation.files import replacing
from exposim.simulation.reranking import saving
from exposim.simulation.reranking.calls import Call, Log
from exposim.simulation.reranking.once import Batch
from exposim.simulation.reranking.options import ServiceOptions
from exposim.simulation.reranking.service import Service
from exposim.simulation.reranking.summary import weights_of


class Slate(NamedTuple):
    """One list's ranking."""

    order: Ints
    """Places in the list, from 0, best first."""
    propensities: Floats
    """Along `order`. Empty unless they were asked for."""


class Reranker:
    """Ranks lists as they come, one or a million a call. W_v, prices and the scores' scale carry over.

    The arguments are those of `rerank`. Time is counted in requests: `round_size` of them make the round
    in which a policy's half-lives are given. A producer who has been in no list for `forget_after` rounds
    is forgotten. Threads may share a reranker.
    """

    def __init__(
        self,
        policy: PolicyLike = "pl_icf",
        *,
        slate: int | None = None,
        seed: int | None = None,
        attention: AttentionLike = "top_k",
        per_producer: int | None = None,
        propensities: bool = False,
        round_size: int = 1000,
        forget_after: float = 50.0,
        threads: int | None = None,
    ) -> None:
        given = {"policy": policy, "slate": slate, "seed": fresh_unless(seed), "attention": attention}
        given |= {"per_producer": per_producer, "propensities": propensities}
        options = ServiceOptions.parse(given | {"round_size": round_size, "forget_after": forget_after})
        self._service, self._lock = Service(options, threads), Lock()

    @property
    def options(self) -> ServiceOptions:
        """Its settings, such as the `seed` that was drawn."""
        return self._service.options

    def rank(
        self, frame: Source, *, columns: Columns = None, encoding: str = "utf-8", separator: str | None = None
    ) -> pd.DataFrame:
        """Rank a table of lists, and return what `rerank` does. Its `attrs` are of this call's lists."""
        given = read_lists(as_input(frame, columns, encoding, separator))
        batch = Batch.of(given, self.options.seed, self._service.server.threads.count)
        with self._lock:
            return reported(given, batch, self._service.server, *self._service.rank(Call.of_lists(given)))

    def rank_list(
        self,
        consumer: str | int,
        producers: Sequence[str | int] | Ints,
        scores: ArrayLike,
        items: Sequence[str | int] | Ints | None = None,
        groups: Sequence[str | int] | Ints | None = None,
    ) -> Slate:
        """Rank one list given as plain arrays of one length, at a small part of the cost of `rank`."""
        call = Call.of_arrays(consumer, producers, scores, items, groups)
        if not len(call.scores):
            return Slate(call.offsets[:0], call.scores)
        with self._lock:
            ranking = self._service.rank(call)[1]
        return Slate(ranking.entries, ranking.propensities)

    def observe(
        self, frame: Source, *, columns: Columns = None, encoding: str = "utf-8", separator: str | None = None
    ) -> None:
        """Take real impressions, in place of all that was counted as seen since the last such call.

        A row is an impression of its `producer`, or as many as its `impressions` say. With `score` and
        `click`, `exposure_price` learns whether the scores overrate those who are seen most.
        """
        log = Log.read(as_input(frame, columns, encoding, separator), self._service.progress.has_items)
        with self._lock:
            self._service.observe(log)

    def weights(self) -> pd.DataFrame:
        """Each known `producer`'s `frequency` (W_v), `price` and `impressions`, for a system of your own."""
        with self._lock:
            copy = saving.copied(self._service)
        return weights_of(copy)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all that it knows to one file, in one step."""
        with self._lock, replacing(Path(path).expanduser()) as file:
            saving.write(self._service, file)

    @classmethod
    def load(cls, path: str | PathLike[str], *, threads: int | None = None, **changes: Any) -> Self:
        """The reranker that was saved, with any of its arguments changed, such as `policy`."""
        try:
            file = Path(path).expanduser().open("rb")
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
        reranker = cls.__new__(cls)
        with file:
            reranker._service, reranker._lock = saving.read(file, Path(path), changes, threads), Lock()
        return reranker

    @classmethod
    @contextmanager
    def opened(cls, path: str | PathLike[str], **arguments: Any) -> Iterator[Self]:
        """The reranker in that file, or a new one, which is saved unless the block fails.

        Processes that open one file in this way take turns, so that none loses another's work.
        """
        path = Path(path).expanduser().resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            reranker = cls.load(path, **arguments) if path.exists() else cls(**arguments)
            yield reranker
            reranker.save(path)

    def __repr__(self) -> str:
        served, known = self._service.progress.served, len(self._service.catalogue.rows)
        return f"<Reranker {self.options.policy.label}: {served:,} requests, {known:,} producers>"
