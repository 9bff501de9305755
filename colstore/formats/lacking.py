"""Formats that users bring and colstore does not have, so that an error can name them."""

from typing import NamedTuple

from colstore.errors import UnsupportedError


class _Lacking(NamedTuple):
    name: str
    advice: str
    suffixes: tuple[str, ...] = ()
    magic: tuple[bytes, ...] = ()


_ZIP = b"PK\x03\x04"
_SAVE_SHEET = "save the sheet as CSV"
_EXPORT = "export it as Parquet or CSV"
_LACKING = (
    _Lacking("Hive's RCFile", "have Hive copy the table to one STORED AS ORC", (".rc", ".rcfile"),
             (b"RCF\x01", b"SEQ\x06\x2dorg.apache.hadoop.hive.ql.io.RCFile$KeyBuffer")),
    _Lacking("Excel", _SAVE_SHEET, (".xlsx", ".xlsm", ".xlsb", ".xls", ".excel"),
             (b"\xd0\xcf\x11\xe0",)),
    _Lacking("OpenDocument", _SAVE_SHEET, (".ods",)),
    _Lacking("Feather 1", "have pyarrow.feather write it again", (), (b"FEA1\0\0\0\0",)),
    _Lacking("SQLite", _EXPORT, (".sqlite",), (b"SQLite format 3\0",)),
    _Lacking("HDF5", _EXPORT, (".h5", ".hdf5"), (b"\x89HDF",)),
    _Lacking("SAS", _EXPORT, (".sas7bdat",)),
    _Lacking("Stata", _EXPORT, (".dta",)),
    _Lacking("ZIP", "unpack it first", (".zip",), (_ZIP,)),
    _Lacking("xz", "unpack it first", (".xz",), (b"\xfd7zXZ\0",)),
)  # fmt: skip


def _refusal(format: _Lacking) -> UnsupportedError:
    return UnsupportedError(f"colstore does not read or write {format.name} files; {format.advice}")


def refuse_by_suffix(suffix: str) -> None:
    for format in _LACKING:
        if suffix in format.suffixes:
            raise _refusal(format)


def refuse_by_magic(start: bytes) -> None:
    """`start` is a file's first few kilobytes."""
    if start.startswith(_ZIP):  # Workbooks are ZIP archives, whose first members tell.
        if b"[Content_Types].xml" in start or b"xl/" in start or b"docProps/" in start:
            refuse_by_suffix(".xlsx")
        if b"opendocument.spreadsheet" in start:
            refuse_by_suffix(".ods")
    for format in _LACKING:
        if start.startswith(format.magic):
            raise _refusal(format)
