"""Random draws that are functions of what they decide, not of the order in which they are made."""

import math
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b

import numpy as np

from exposim.simulation.core.arrays import Array, Floats, Ints, as_rows, kernel, read_only
from exposim.simulation.core.maths import gumbel_from, uniform_from
from exposim.simulation.errors import InputError


@dataclass(frozen=True)
class Stream:
    """The draws for one kind of decision in one round.

    A draw depends on a row (usually a consumer) and on a key. `keys` is a count, for one draw per
    slot; an array shaped (rows, k), for one per producer; an array shaped (rows,), for one per pair;
    or None, for one per row.
    """

    key: int

    def bits(self, rows: Ints, keys: int | Ints | None = None) -> Array:
        """Uniform 32-bit integers."""
        if isinstance(keys, np.ndarray):
            flat = keys.ndim == 1
            table = np.ascontiguousarray(keys[:, None] if flat else keys, np.int32)
        else:
            flat, table = keys is None, np.arange(1 if keys is None else keys, dtype=np.int32)[None]
        bits = _hash(np.uint64(self.key), read_only(as_rows(rows)), read_only(table))
        return bits.ravel() if flat else bits

    def uniform(self, rows: Ints, keys: int | Ints | None = None) -> Floats:
        """Uniform float32 values, strictly between 0 and 1."""
        bits = self.bits(rows, keys)
        return uniform_from(bits.ravel()).reshape(bits.shape)

    def normal(self, rows: Ints, keys: int | Ints | None = None) -> Floats:
        """Standard normal float32 values (Box-Muller)."""
        radius = np.sqrt(-2 * np.log(self.uniform(rows, keys)))
        angle = Stream(self.key ^ 0x5851F42D4C957F2D).uniform(rows, keys) * np.float32(2 * np.pi)
        values: Floats = radius * np.cos(angle)
        return values

    def gumbel(self, rows: Ints, keys: int | Ints | None = None) -> Floats:
        """Standard Gumbel float32 values."""
        bits = self.bits(rows, keys)
        return gumbel_from(bits.ravel()).reshape(bits.shape)

    def log_normal(self, mean: float, spread: float, rows: Ints) -> Floats:
        """Values with this mean, whose log has standard deviation `spread`."""
        values: Floats = mean * np.exp(spread * self.normal(rows).astype(float) - spread**2 / 2)
        return values

    def poisson(self, rows: Ints, means: Floats, name: str = "mean") -> Ints:
        """A Poisson count for each row. An error calls the means by `name`."""
        if not (means.min(initial=0) >= 0 and means.max(initial=0) < 1e9):
            raise InputError(f"An agent's {name} was set below 0, or above a billion. It is a mean count.")
        return _poisson(self.bits(rows), np.asarray(means, float))

    def generator(self) -> np.random.Generator:
        """A NumPy generator, for decisions that are made once for the whole population."""
        return np.random.default_rng(self.key)


@dataclass(frozen=True)
class Draws:
    """All the streams of one replicate."""

    seed: int
    replicate: int = 0
    salt: int = 0
    """Tells apart sets of consumers who would otherwise have the same rows and so the same luck."""

    def stream(self, name: str, round: int = 0) -> Stream:
        """The stream of that name in a round. Round 0 is for draws that last the whole run."""
        return _stream(self.seed + (self.salt << 64), self.replicate, round, name)


@lru_cache(maxsize=256)
def _stream(seed: int, replicate: int, round: int, name: str) -> Stream:
    return Stream(
        int.from_bytes(blake2b(f"{seed}/{replicate}/{round}/{name}".encode(), digest_size=8).digest())
    )


@dataclass
class Clock:
    """Where a run stands, which all views of its state share."""

    draws: Draws
    round: int = 0
    """The round in progress, from 1, or else the last one finished."""
    upcoming: int = 1
    """The first round whose candidates are still to be found."""
    turn: int = 0
    """While consumers' second requests of the round are served, 1, and so on."""
    departures: int = 0
    """Grows whenever someone leaves, which tells a cache of agents that it is stale."""

    def stream(self, name: str) -> Stream:
        """This round's draws for one kind of decision. Each of a consumer's requests has its own."""
        return self.draws.stream(f"{name} #{self.turn}" if self.turn else name, self.round)


@kernel
def _hash(stream: np.uint64, rows: Ints, keys: Ints) -> Array:
    out, one_line = np.empty((len(rows), keys.shape[1]), np.uint32), len(keys) == 1
    if not one_line and len(keys) != len(rows):
        raise InputError("A stream's array of keys needs one for each row. For draws by slot, give a count.")
    if keys.shape[1] == 1:  # an inner loop of one step would be slow
        for i in range(len(rows)):
            out[i, 0] = _mixed(_seed(stream, rows[i]), keys[0 if one_line else i, 0])
        return out
    for i in range(len(rows)):
        seed, line = _seed(stream, rows[i]), 0 if one_line else i
        for j in range(keys.shape[1]):
            out[i, j] = _mixed(seed, keys[line, j])
    return out


@kernel
def _seed(stream: np.uint64, row: int) -> np.uint64:
    """SplitMix64 gives each row 64 bits."""
    u64 = np.uint64
    z = stream + u64(row) * u64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@kernel
def _mixed(seed: np.uint64, key: int) -> np.uint32:
    """A row's 64 bits and a key, mixed in three 32-bit multiply-xorshift steps, which vectorise."""
    u32 = np.uint32
    x = u32(u32(u32(key) ^ u32(seed)) * u32(0x9E3779B1))
    x = u32(u32(u32(x ^ (x >> u32(16))) + u32(seed >> np.uint64(32))) * u32(0x7FEB352D))
    x = u32(u32(x ^ (x >> u32(15))) * u32(0x846CA68B))
    return u32(x ^ (x >> u32(16)))


@kernel
def _poisson(bits: Array, means: Floats) -> Ints:
    """By inversion, from a count below which next to no chance lies, so that nothing underflows."""
    counts = np.empty(len(bits), np.int32)
    for i in range(len(bits)):
        mean, left = means[i], (bits[i] + 0.5) * 2.0**-32
        count = max(int(mean - 8 * math.sqrt(mean)), 0)
        chance = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1) if count else -mean)
        while left > chance and (chance > 1e-14 or count < mean):
            left -= chance
            count += 1
            chance *= mean / count
        counts[i] = count
    return counts
