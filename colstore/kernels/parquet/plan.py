"""A decode plan: the arrays that a request is made of, depth first, in the form that kernels read.

formats.parquet.read.planning makes one for each schema and request. It is then never changed.
"""

import cython
from cython.cimports.colstore.kernels.common.array_builder import VIEW_BYTES, Layout
from cython.cimports.colstore.kernels.common.growing import extend, release
from cython.cimports.colstore.kernels.parquet.reading import ChunkMetaData, Field
from cython.cimports.colstore.kernels.parquet.row_groups import RowGroups
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy, memset

Fields = cython.typedef(cython.pointer[Field])
Chunks = cython.typedef(cython.pointer[cython.const[ChunkMetaData]])

# Decompressing and decoding a stored byte takes about as long as writing so many decoded ones.
STORED_BYTE_COST = cython.declare(cython.const[cython.int], 8)


@cython.cfunc
@cython.exceptval(check=False)
def _decoded_bytes(leaf: Fields, chunk: Chunks) -> cython.double:
    """Roughly. The sizes are only claims, which could overflow an integer."""
    values: cython.double = max(chunk.num_values, 0)
    if leaf.arrow_width:
        return values * leaf.arrow_width
    # Without size statistics, nothing tells how long a dictionary's strings are.
    text: cython.double = chunk.string_bytes if chunk.string_bytes >= 0 else 8 * values
    slot: cython.double = VIEW_BYTES if leaf.layout == Layout.VIEWS else 4
    return slot * values + max(text, chunk.uncompressed_size - 4 * values)


@cython.final
@cython.cclass
class Plan:
    def __init__(self, header_plan, location_plan):
        """The two are the plans by which `thrift` flattens a PageHeader and a PageLocation."""
        self.header_plan, self.location_plan = header_plan, location_plan

    def __dealloc__(self):
        release(cython.address(self.field_records))
        release(cython.address(self.leaf_places))

    @cython.cfunc
    def add(
        self, layout: cython.int, levels: tuple, is_nullable: cython.bint, is_map_key: cython.bint
    ) -> Fields:
        size: int64_t = cython.sizeof(Field)
        field: Fields = cython.cast(Fields, extend(cython.address(self.field_records), size))
        memset(field, 0, size)
        self.fields = cython.cast(Fields, self.field_records.data)
        self.field_count += 1
        field.layout = cython.cast(Layout, layout)
        field.is_nullable, field.is_map_key = is_nullable, is_map_key
        field.depth, field.exists, field.present = levels
        return field

    def add_group(self, layout, levels, is_nullable, is_map_key) -> None:
        """A struct or list, which the levels of the next leaf fill."""
        self.add(layout, tuple(levels), is_nullable, is_map_key)
        self.unfilled += 1

    def add_leaf(self, number, levels, is_nullable, is_map_key, may_stay_encoded, decoding) -> None:
        """If it may stay encoded, this adds an array for its dictionary too."""
        layout, arrow_width, physical, width, encodings, is_text, conversion, least, most = decoding
        leaf: Fields = self.add(layout, tuple(levels), is_nullable, is_map_key)
        leaf.number, leaf.ancestors, self.unfilled = number, self.unfilled, 0
        leaf.arrow_width, leaf.physical, leaf.width = arrow_width, physical, width
        leaf.encodings, leaf.is_text, leaf.may_stay_encoded = encodings, is_text, may_stay_encoded
        leaf.conversion, leaf.least = conversion, least
        if most:
            words: bytes = most.to_bytes(4 * cython.sizeof(uint64_t), "little")
            memcpy(leaf.most, cython.cast(cython.p_char, words), len(words))
        extend(cython.address(self.leaf_places), cython.sizeof(int64_t))
        self.leaves = cython.cast(cython.pointer[int64_t], self.leaf_places.data)
        self.leaves[self.leaf_count] = self.field_count - 1
        self.leaf_count += 1
        if may_stay_encoded:
            self.add(layout, (0, 0, 0), False, False)

    def sizes(self, groups: RowGroups, number: int64_t) -> tuple:
        """The stored bytes of its chunks in a row group, and roughly their decoded bytes."""
        chunks: Chunks = groups.chunks_of(groups.group(number))
        stored: cython.double = 0
        decoded: cython.double = 0
        i: int64_t
        for i in range(self.leaf_count):
            leaf: Fields = self.fields + self.leaves[i]
            stored += max(chunks[leaf.number].compressed_size, 0)
            decoded += _decoded_bytes(leaf, chunks + leaf.number)
        return int(stored), int(decoded)

    def add_costs(
        self, groups: RowGroups, number: int64_t, share: cython.double, costs: cython.double[::1]
    ) -> None:
        """Add, for each leaf, a measure of the time to read a share of its chunk in a row group."""
        chunks: Chunks = groups.chunks_of(groups.group(number))
        i: int64_t
        for i in range(min(self.leaf_count, costs.shape[0])):
            leaf: Fields = self.fields + self.leaves[i]
            stored: cython.double = max(chunks[leaf.number].compressed_size, 0)
            costs[i] += share * (
                STORED_BYTE_COST * stored + _decoded_bytes(leaf, chunks + leaf.number)
            )
