import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from colstore.errors import LimitError, SchemaError
from colstore.types.hive import char_type, column_list, parse_schema, quote_string, type_name
from tests.strategies import nested_types


@given(nested_types(), st.text())
def test_a_schema_reads_back_from_its_text(kind, name):
    schema = pa.schema({name: kind})
    assert parse_schema(column_list(schema)) == schema


def test_both_spellings_give_one_schema():
    listed = parse_schema("ID Integer, `a b` ARRAY<char(3)>, d decimal")
    assert listed == parse_schema("struct<ID:int,`a b`:array<char(3)>,d:decimal(10,0)>")
    assert char_type(listed.field("a b").type.value_field) == ("char", 3)


def test_types_that_hive_lacks_get_the_nearest():
    assert type_name(pa.field("", pa.large_list(pa.uint64()))) == "array<decimal(20,0)>"
    assert type_name(pa.field("", pa.timestamp("s", "UTC")), zoned=False) == "timestamp"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id strng", "character 4 .* did you mean 'string'"),
        ("id", "found the end: expected a type"),
        ("d decimal(40,2)", "precision must be from 1 to 38"),
        ("a int b int", "expected a comma"),
        ("a array<int", "expected '>'"),
        ("", "expected a column name"),
    ],
)
def test_mistakes_are_pointed_out(text, message):
    with pytest.raises(SchemaError, match=message):
        parse_schema(text)


def test_deep_nesting_is_refused():
    with pytest.raises(LimitError):
        parse_schema("a " + "array<" * 100_000)


def test_a_string_literal_stays_text():
    assert quote_string("a';\x01${x}\\") == r"'a\'\073\001\044{x}\\'"
