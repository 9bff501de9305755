"""Choosing a column chunk's encoding, by putting a sample of each candidate through the codec."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from colstore import limits
from colstore.arrow.buffers import Bytes
from colstore.formats.parquet import compression
from colstore.formats.parquet.options import Settings
from colstore.formats.parquet.physical import Values
from colstore.formats.parquet.schema import Leaf
from colstore.formats.parquet.structs import Encoding, Type
from colstore.formats.parquet.write import dictionary, encoding
from colstore.formats.parquet.write.dictionary import Numbered
from colstore.formats.parquet.write.encoding import Encoder

_SAMPLE_VALUES, _SAMPLE_BYTES = 4096, 64 << 10
# With fewer values, a trial says more about the codec's framing than about the encodings.
_LEAST_TRIED = 128
# Values that each come this many times keep their dictionary without a trial, if they are strings
# (which queries then keep encoded) or its indices shrink this many times.
_CLEAR_WIN = 16


class Choice:
    """The first batch with values decides. A dictionary is used until it is full, then never."""

    def __init__(self, leaf: Leaf, settings: Settings) -> None:
        self.entries: Values | None = None
        """The dictionary, if any page uses one."""
        self._leaf, self._settings = leaf, settings
        self._wants_dictionary = settings.use_dictionary and leaf.physical != Type.BOOLEAN
        self._most_entries, self._most_bytes = dictionary.MOST_ENTRIES, settings.dictionary_size
        self._encoder: Encoder | None = None
        codec = settings.compression
        self.compress = self._compress_packed = compression.compressor(codec)
        if codec.name == "zstd" and codec.level is None:
            # Packed bits gain from entropy coding, and hardly at all from a longer search.
            self._compress_packed = compression.compressor(replace(codec, level=1))

    def compressor(self, encoder: Encoder) -> Callable[[Bytes], Bytes]:
        is_packed = encoder.is_of_indices or encoder.encoding == Encoding.DELTA_BINARY_PACKED
        return self._compress_packed if is_packed else self.compress

    def seed(self, entries: Values, is_ordered: bool) -> None:
        """Put an Arrow dictionary's entries in this one, so that they read back in their order.

        An order that means something is data, which no limit on dictionaries may drop.
        """
        if is_ordered and self._encoder is None and self._leaf.physical != Type.BOOLEAN:
            self._wants_dictionary = True
            self._most_entries = self._most_bytes = limits.VALUE_BYTES
        if self._wants_dictionary and entries.count:
            merged, _ = dictionary.merge(self.entries or Values(entries.array[:0]), entries)
            if merged.size <= self._most_bytes:
                self.entries = merged

    def number(self, values: Values) -> Numbered | None:
        if not self._wants_dictionary or not values.count:
            return None
        return dictionary.number(values, self._most_entries, self._most_bytes)

    def for_batch(self, values: Values, numbered: Numbered | None) -> tuple[Encoder, Values]:
        """The encoder, and what it is to encode: the values, or indices made from `numbered`."""
        if not values.count:
            if self.entries is None or not self._wants_dictionary:
                return encoding.PLAIN, values
            nothing = dictionary.as_indices(np.empty(0, np.int32), None, self.entries.count)
            return encoding.index_encoders(nothing.index_bits, self._settings)[0], nothing
        if numbered is not None:
            entries, places = dictionary.merge(self.entries, numbered.entries)
            if entries.size <= self._most_bytes:
                indices = dictionary.as_indices(numbered.indices, places, entries.count)
                self._encoder = self._encoder or self._first_encoder(values, entries, indices)
                if self._encoder.is_of_indices:
                    self.entries = entries
                    return self._encoder, indices
        self._wants_dictionary = False
        if self._encoder is None or self._encoder.is_of_indices:
            self._encoder = self._best_direct(values)[1]
        return self._encoder, values

    def _first_encoder(self, values: Values, entries: Values, indices: Values) -> Encoder:
        encoders = encoding.index_encoders(indices.index_bits, self._settings)
        is_seeded = self.entries is not None
        if values.count < _LEAST_TRIED:
            repeats = 2 * entries.count <= values.count
            return encoders[0] if is_seeded or repeats else self._best_direct(values)[1]
        size, encoder = self._smallest(encoders, indices)
        is_clear = values.numbers is None or _CLEAR_WIN * size < values.count
        if is_seeded or (is_clear and _CLEAR_WIN * entries.count < values.count):
            return encoder
        size += self._smallest([encoding.PLAIN], entries)[0]
        direct_size, direct = self._best_direct(values)
        return encoder if size <= direct_size else direct

    def _best_direct(self, values: Values) -> tuple[float, Encoder]:
        encoders = encoding.direct_encoders(self._leaf, self._settings)
        if values.count < _LEAST_TRIED:
            return values.size, encoders[0]
        return self._smallest(encoders, values)

    def _smallest(self, encoders: Sequence[Encoder], values: Values) -> tuple[float, Encoder]:
        """The encoder that does best on a run from the middle, and its size for all the values."""
        count = min(_SAMPLE_VALUES, values.count, values.count * _SAMPLE_BYTES // values.size) or 1
        start = (values.count - count) // 2
        sizes = [
            len(self.compressor(one)(one.body(values, start, start + count))) * one.handicap
            for one in encoders
        ]
        return min(sizes) * values.count / count, encoders[sizes.index(min(sizes))]
