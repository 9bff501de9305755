"""Fetching many ranges of one file at once."""

import errno
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.arrow import buffers
from colstore.errors import CorruptFileError
from colstore.io import Source, locate
from colstore.kernels.common import byte_ranges

CONTENT = random.Random(4).randbytes(12_000)
RANGES = st.lists(
    st.builds(
        lambda offset, length: (offset, min(length, len(CONTENT) - offset)),
        st.integers(0, len(CONTENT)),
        st.integers(0, 3) | st.integers(0, 3000),
    )
)


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    (path := tmp_path_factory.mktemp("source") / "content").write_bytes(CONTENT)
    return locate(path)


@given(RANGES, st.sampled_from([0, 8, 5000, 20_000]), st.booleans())
def test_ranges_in_any_order_may_overlap_each_other_and_the_tail(local, ranges, tail, is_local):
    with Source(local if is_local else io.BytesIO(CONTENT)) as source:
        assert source.tail(tail).tobytes() == CONTENT[max(len(CONTENT) - tail, 0) :]
        fetched = [data.tobytes() for data in source.fetch(ranges)]
    assert fetched == [CONTENT[offset : offset + length] for offset, length in ranges]
    assert source.stats.bytes_read <= len(CONTENT)


@pytest.mark.parametrize(
    ("ranges", "requests", "read"),
    [
        ([(120, 10), (0, 100)], 1, 130),
        ([(0, 100), (10, 20), (5000, 10)], 2, 110),
        ([(0, 10), (3000, 0), (6000, 10)], 2, 20),
        ([], 0, 0),
    ],
)
def test_only_near_ranges_share_a_request(ranges, requests, read):
    source = Source(io.BytesIO(CONTENT))
    source.fetch(ranges)
    assert (source.stats.requests, source.stats.bytes_read) == (requests, read)


@pytest.mark.parametrize("outside", [(-1, 5), (5, -1), (11_999, 2), (2**63, 1), (1, 2**64)])
def test_a_range_outside_the_file_is_refused_before_any_is_read(outside):
    source = Source(io.BytesIO(CONTENT))
    with pytest.raises(CorruptFileError, match="outside the file"):
        source.fetch([(0, 10), outside])
    assert source.stats.requests == 0


def test_a_file_that_shrinks_is_not_read_as_stale_memory(tmp_path):
    (path := tmp_path / "content").write_bytes(CONTENT)
    with Source(locate(path)) as source:
        path.write_bytes(CONTENT[:5000])
        with pytest.raises(CorruptFileError, match="ends at byte 5,000 of 12,000; it shrank"):
            source.fetch([(0, 10), (4990, 20)])


def test_a_failed_local_read_keeps_its_errno(tmp_path):
    with open(tmp_path / "content", "wb") as file, pytest.raises(OSError) as caught:
        byte_ranges.read_local(file.fileno(), [(0, 0, 1)], buffers.empty(1))
    assert caught.value.errno == errno.EBADF
