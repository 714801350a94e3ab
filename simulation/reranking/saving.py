"""A service's state as one file of plain arrays and JSON."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from exposim.simulation.attention.base import Attention
from exposim.simulation.core.arrays import Array
from exposim.simulation.core.scopes import Entry, Namespace
from exposim.simulation.errors import InputError
from exposim.simulation.policies.base import Policy
from exposim.simulation.reranking.options import ServiceOptions
from exposim.simulation.reranking.service import Progress, Service

FORMAT = 1
_NAME = "exposim reranker"
_EMA = {"kind": "ema"}


def _stores(service: Service) -> dict[str, Namespace]:
    return {name: getattr(service.server, name) for name in ("producers", "books", "values")}


def write(service: Service, file: IO[bytes]) -> None:
    """All that the next call depends on."""
    catalogue, rows = service.catalogue, len(service.server.books)
    arrays: dict[str, Any] = {
        "visits": np.array(list(service.visits.items()), np.int64).reshape(-1, 2),
        "sample_lengths": service.sample_lengths,
        "sample_scores": service.sample_scores,
    }
    entries: dict[str, list[Any]] = {}
    for store, names in _stores(service).items():
        for place, (key, entry) in enumerate(names.entries.items()):
            arrays[f"{store}_{place}"] = entry.array if store == "values" else entry.array[:rows]
            fill = 0 if callable(entry.fill) else np.asarray(entry.fill).item()
            entries.setdefault(store, []).append([*key, entry.owner, entry.guarded, fill])
    header = {
        "name": _NAME,
        "format": FORMAT,
        "options": service.options.dump() | {"attention": service.options.attention.dump(defaults=False)},
        "progress": asdict(service.progress),
        "round": service.server.clock.round,
        "is_ready": service.is_ready,
        "reviews": service.server.ranker.reviews,
        "producers": list(catalogue.rows),
        "groups": list(catalogue.groups),
        "admitted": catalogue.admitted,
        "entries": entries,
    }
    text = np.frombuffer(json.dumps(header, default=str).encode(), np.uint8)
    np.savez(file, allow_pickle=False, header=text, **arrays)


def read(file: IO[bytes], place: Path, changes: Mapping[str, Any], threads: int | None) -> Service:
    """The service as it was written, under the stored settings but for `changes`."""
    try:
        with np.load(file, allow_pickle=False) as stored:
            header = json.loads(stored["header"].tobytes())
            if header["name"] != _NAME:
                raise ValueError(header["name"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"{place}: this state has format {header['format']}, and this exposim reads up to "
                    f"{FORMAT}. Upgrade exposim."
                )
            return _restored(header, dict(stored), _options(header, place, changes), threads)
    except InputError:
        raise
    except (EOFError, KeyError, TypeError, ValueError, NotImplementedError, zipfile.BadZipFile):
        raise InputError(
            f"{place}: this is not a reranker's state, or it is damaged. Name another, or restore a copy."
        ) from None


def copied(service: Service) -> Service:
    """Another service that stands where this one does."""
    file, options = BytesIO(), service.options
    write(service, file)
    file.seek(0)
    return read(file, Path(), {"policy": options.policy, "attention": options.attention}, 1)


def _options(header: dict[str, Any], place: Path, changes: Mapping[str, Any]) -> ServiceOptions:
    stored = header["options"]
    for key, family in (("policy", Policy), ("attention", Attention)):
        # A file must not choose which code is imported.
        is_ours = (
            stored[key]["kind"] in family.built_in and stored[key].get("frequency", _EMA)["kind"] == "ema"
        )
        if key not in changes and not is_ours:
            raise InputError(
                f"{place}: its {key} is your own, {stored[key]['kind']}. Give it again as `{key}`."
            )
    if changes.get("round_size", stored["round_size"]) != stored["round_size"]:
        raise InputError(f"{place}: it counts in rounds of {stored['round_size']}. Keep that, or start anew.")
    seed = stored["seed"] if changes.get("seed") is None else changes["seed"]  # None drew the stored one
    return ServiceOptions.parse(stored | dict(changes) | {"seed": seed})


def _restored(
    header: dict[str, Any], arrays: dict[str, Array], options: ServiceOptions, threads: int | None
) -> Service:
    service = Service(options, threads)
    for store, names in _stores(service).items():
        names.load(
            {
                (private_to, name): Entry(arrays[f"{store}_{place}"], owner, guarded, fill)
                for place, (private_to, name, owner, guarded, fill) in enumerate(
                    header["entries"].get(store, [])
                )
            }
        )
    catalogue, ranker = service.catalogue, service.server.ranker
    catalogue.rows = {name: row for row, name in enumerate(header["producers"], 1)}
    catalogue.groups = {name: number for number, name in enumerate(header["groups"], 1)}
    catalogue.admitted, service.server.clock.round = header["admitted"], header["round"]
    service.progress, service.visits = Progress(**header["progress"]), dict(arrays["visits"].tolist())
    service.sample_lengths, service.sample_scores = arrays["sample_lengths"], arrays["sample_scores"]
    service.is_ready = header["is_ready"]
    ranker.reviews = header["reviews"]
    if json.dumps(options.policy.dump(), default=str) != json.dumps(header["options"]["policy"]):
        ranker.take_over()
        service.is_ready = False
    return service
