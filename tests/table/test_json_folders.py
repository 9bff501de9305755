"""A folder of JSON Lines reads as one file of the same rows does."""

import pytest

import colstore as cs

LONG_ID = "1234567890123456789"


@pytest.mark.parametrize("row", ['{"id": %s}\n', '{"u": {"ids": [%s], "at": "2020-01-01"}}\n'])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([LONG_ID], ["1.5"]),
        ([LONG_ID], ["1", "NaN"]),
        ([LONG_ID], ["1e3"]),
        ([f"{LONG_ID}.25"], ["0.1"]),
        ([LONG_ID * 2], ["1.5"]),
        (["1"], ["1.5"]),
        ([*["1"] * 60_000, LONG_ID], ["1.5"]),
    ],
)
def test_numbers_in_a_folder_are_typed_as_in_one_file(row, first, second, tmp_path):
    (tmp_path / "t").mkdir()
    for name, values in {"t/a": first, "t/b": second, "one": first + second}.items():
        (tmp_path / f"{name}.jsonl").write_text("".join(row % value for value in values))
    found = cs.read_table(tmp_path / "t")
    assert found.equals(cs.read_table(tmp_path / "one.jsonl"))
    assert first[-1] in str(found[len(first) - 1 :].to_pylist()[0])
