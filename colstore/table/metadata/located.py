"""Partitions that are not what their folders hold: those with a LOCATION, and dropped ones."""

from collections.abc import Mapping
from dataclasses import replace

from colstore.io import Location, files
from colstore.table.metadata.listing import Listing, list_folder


def partition_above(folder: str, depth: int) -> str | None:
    """The partition that a folder is or lies in, for a table with `depth` partition columns."""
    parts = folder.split("/")[:depth]
    return "/".join(parts) if sum("=" in part for part in parts) == depth else None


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
