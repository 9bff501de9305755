"""Partitions that are not what their folders hold: those with a LOCATION, and dropped ones."""

from collections.abc import Mapping
from dataclasses import replace

from colstore.errors import UnsupportedError
from colstore.io import Location, files
from colstore.table.metadata.definition import PARTITIONS_NAME, parsing
from colstore.table.metadata.listing import Listing, list_folder


def partition_above(folder: str, depth: int) -> str | None:
    """The partition that a folder is or lies in, for a table with `depth` partition columns."""
    parts = folder.split("/")[:depth]
    return "/".join(parts) if sum("=" in part for part in parts) == depth else None


def read_partition_records(folder: Location) -> dict[str, str | None]:
    """The LOCATION of each partition that has one, and None for each that was dropped."""
    if (data := files.read_bytes(folder / PARTITIONS_NAME)) is None:
        return {}
    with parsing(data, folder / PARTITIONS_NAME) as document:
        return {name: place and str(place) for name, place in document["partitions"].items()}


def check_folders_are_partitions(listing: Listing) -> None:
    """Refuse to give a table's folders for its rows, where only a session can tell those."""
    folder, table = listing.folder, listing.definition
    if not (folder and table and table.is_declared and table.partition_by and listing.files):
        return
    records, depth = read_partition_records(folder), len(table.partition_by)
    filled = (partition_above(file.folder, depth) for file in listing.files)
    if records and (any(records.values()) or not records.keys().isdisjoint(filled)):
        raise UnsupportedError(
            f"{folder}: ALTER TABLE has dropped or moved partitions of it, so its folders are not "
            f"its rows; use SQL in its warehouse, or read {folder}/* for the folders as they are"
        )


def with_partitions(listing: Listing, places: Mapping[str, Location | None]) -> Listing:
    """The listing with each of these partitions' files taken from its place, or left out."""
    depth = next(iter(places)).count("/") + 1
    # A LOCATION may be any folder under the table's, so then not all of those are partitions.
    hidden = {*places, None} if any(places.values()) else set(places)
    listed = [file for file in listing.files if partition_above(file.folder, depth) not in hidden]
    for folder, place in places.items():
        if place is not None and files.kind_of(place):
            listed += [replace(file, folder=folder) for file in list_folder(place).files]
    return replace(listing, files=sorted(listed, key=lambda file: file.folder))
