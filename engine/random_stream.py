"""The random numbers of one net or solver. With one seed, uniform values and raw words are Caffe's."""

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .buffer import Floats

_MANY = 2048  # words, from which a kernel is quicker
_KEY_WORDS = 624


class RandomStream:
    def __init__(self, seed: int | None = None) -> None:
        self._bits = np.random.MT19937()
        self.seed(secrets.randbits(32) if seed is None else seed)

    def seed(self, seed: int) -> None:
        # RandomState seeds the generator in the classic way, as Boost does; MT19937(seed) does not.
        self.restore(np.random.RandomState(seed % 2**32).get_state(legacy=False)["state"])

    def words(self, count: int) -> NDArray[np.uint32]:
        if count < _MANY:
            return self._bits.random_raw(count).astype(np.uint32)
        from .twister import draw_words  # it needs numba, which checking a net must not load

        return draw_words(self._bits, count)

    def word(self) -> int:
        return int(self.words(1)[0])

    def uniform(self, count: int, low: float, high: float) -> Floats:
        values = self.words(count).astype(np.float32)
        values *= np.float32(2**-32)
        values *= np.nextafter(np.float32(high), np.float32(np.inf)) - np.float32(low)
        values += np.float32(low)
        return values

    def gaussian(self, count: int, mean: float, deviation: float) -> Floats:
        """By Box and Muller's method, whose steps numpy runs on whole vectors."""
        values = self.words(count + count % 2).astype(np.float32)
        radii, angles = values.reshape(2, -1)
        radii += 1
        radii *= 2**-32
        np.log(radii, out=radii)
        radii *= -2
        np.sqrt(radii, out=radii)
        radii *= deviation
        angles *= 2 * np.pi * 2**-32
        cosines = np.cos(angles)
        np.sin(angles, out=angles)
        angles *= radii
        radii *= cosines
        values += mean
        return values[:count]

    def bernoulli(self, count: int, probability: float) -> NDArray[np.bool_]:
        return self.words(count) <= np.uint32(probability * (2**32 - 1))

    def state(self) -> dict[str, Any]:
        """Fit for JSON."""
        state = self._bits.state["state"]
        return {"key": state["key"].tolist(), "pos": int(state["pos"])}

    def restore(self, state: Any) -> None:
        key = np.array(state["key"], np.uint32)
        if not 0 <= state["pos"] <= _KEY_WORDS:  # numpy takes any, and then reads outside the key
            raise ValueError(f"position {state['pos']} is outside the key")
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": state["pos"]}}
