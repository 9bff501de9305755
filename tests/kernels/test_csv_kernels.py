import csv
import datetime
import decimal
import io
import re

import pyarrow as pa
from hypothesis import example, given, settings
from hypothesis import strategies as st

from colstore.arrow import buffers
from colstore.errors import CorruptFileError
from colstore.formats.csv.options import parse_options
from colstore.formats.csv.records import Column, Syntax, split_block
from colstore.formats.text.inferring import Block
from colstore.formats.text.plain import fields_of, parse_plain
from colstore.kernels.text import csv_records, split

LENIENT = parse_options({"colstore.text.malformed": "null", "colstore.csv.empty.rows": "keep"})


def padded(text):
    return buffers.joined([buffers.view(text.encode())])


def records(text, syntax):
    data = padded(text)
    rows = []
    for batch in split_block(Block(data, 1, split.count_lines(data), 0, True), syntax, 3, LENIENT):
        columns = [Column(batch.fields(n), syntax, False).strings().to_pylist() for n in range(3)]
        rows += [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
    return rows


@settings(max_examples=500)
@given(st.text('a,"\n\r ', max_size=20), st.integers(0, 70), st.booleans())
def test_records_are_those_of_the_csv_module(text, shift, spaced):
    text = "x" * shift + "\n" + text + "\n"
    syntax = Syntax(ord(","), ord('"'), -1, spaced)
    end = csv_records.last_record_end(padded(text), *syntax)
    expected = csv.reader(io.StringIO(text[:end], newline=""), skipinitialspace=spaced)
    assert records(text[:end], syntax) == [[*row, "", "", ""][:3] for row in expected]
    if end < len(text):
        try:
            records(text[end:], syntax)
        except CorruptFileError as error:
            assert "never closes" in str(error)
        else:
            raise AssertionError("a whole record was left over")


@settings(max_examples=200)
@given(st.lists(st.lists(st.text('a,"\\\n', max_size=12), min_size=3, max_size=3), min_size=1))
def test_backslash_escapes(rows):
    quoted = ([re.sub(r'(["\\])', r"\\\1", cell) for cell in row] for row in rows)
    text = "".join('"' + '","'.join(row) + '"\n' for row in quoted)
    syntax = Syntax(*b',"\\')
    assert csv_records.last_record_end(padded(text + '"\\"\n'), *syntax) == len(text)
    assert records(text, syntax) == rows


@given(st.text("a\r\n", max_size=600))
def test_lines_are_counted(text):
    assert split.count_lines(padded(text + "\n")[:-1]) == len(re.findall(r"\r\n?|\n", text))


def parse(text, kind):
    return parse_plain(fields_of(pa.array([text])), kind)


@settings(max_examples=400)
@given(
    st.text("019.e-+", min_size=1, max_size=6)
    | st.from_regex(r"-?[0-9]{0,24}\.?[0-9]{1,24}", fullmatch=True)
)
@example("9223372036854775808")
@example("-9223372036854775808")
@example("0.10000000000000001")
def test_numbers_are_pythons(text):
    match = re.fullmatch(r"-?(?=\.?\d)(\d*)(?:\.(\d+))?(e[-+]?\d{1,3})?", text)
    found = parse(text, pa.float64())
    if not match or abs(float(text)) == float("inf"):
        assert found is None
        return
    whole, fraction, measures = match[1], match[2] or "", found.measures
    assert repr(found.array[0].as_py()) == repr(float(text))
    assert (measures.whole, measures.fraction) == (len(whole), len(fraction))
    assert measures.floating == bool(match[3])
    if not match[3]:
        exact = decimal.Decimal(text)
        assert bool(measures.beyond_double) == (decimal.Decimal(repr(float(text))) != exact)
        if whole and len(whole) <= 14:
            assert parse(text, pa.decimal128(38, 24)).array[0].as_py() == exact
    if not match[2] and not match[3] and len(whole) <= 19:
        integer = parse(text, pa.int64())
        fits = -(2**63) <= int(text) < 2**63
        assert (integer and integer.array[0].as_py()) == (int(text) if fits else None)
        assert measures.beyond_int64 != fits


@given(
    st.datetimes(datetime.datetime(2, 1, 1), datetime.datetime(9998, 1, 1)),
    st.integers(-1439, 1439),
)
def test_timestamps_are_pythons(moment, minutes):
    zoned = moment.replace(tzinfo=datetime.timezone(datetime.timedelta(minutes=minutes)))
    assert parse(str(moment), pa.timestamp("us")).array[0].as_py() == moment
    assert parse(zoned.isoformat(), pa.timestamp("us", "UTC")).array[0].as_py() == zoned
    assert parse(f"{moment.date()} 24:00:00", pa.timestamp("us")) is None
