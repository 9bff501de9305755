"""Where INSERT and LOAD DATA put rows: the table's folder, or the LOCATION of one partition."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from colstore.sql.partition_list import PartitionList
from colstore.sql.records import changing_partition_records


class Destination:
    """`static` has the values in the PARTITION clause.

    Attributes:
        location, definition: Of what is written. A partition's LOCATION is a table by itself.
        options: For its WriteSpec.
    """

    def __init__(
        self, partitions: PartitionList, static: Mapping[str, pa.Scalar], overwrite: bool
    ) -> None:
        self._partitions, table = partitions, partitions.definition
        self.location, self.definition = partitions.table.location, replace(table, location=None)
        is_one = bool(static) and len(static) == len(table.partition_by)
        self.options: dict[str, Any] = {"static_partition": static if is_one else {}}
        self._written = {partitions.folder_for(static)} if is_one else set()
        located = [folder for folder, place in partitions.recorded.items() if place]
        self._barred = located
        for folder in (
            f for written in self._written for f in partitions.same_as(written, located)
        ):
            self.location = partitions.location_of(folder)
            self.definition = replace(self.definition, schema=table.data_schema, partition_by=())
            self.options, self._barred, self._written = {"is_guessed": True}, [], set()
        replaces = "overwrite_partitions" if self.definition.partition_by else "overwrite"
        self.mode = replaces if overwrite else "append"

    def before_commit(self, folders: set[str]) -> None:
        self._written |= folders
        for folder in folders if self._barred else ():
            if self._partitions.same_as(folder, self._barred):
                raise self._partitions.name.error(
                    f"the partition {folder} has a LOCATION of its own, so nothing was written; "
                    "give its values in the PARTITION clause of an INSERT by itself"
                )

    def after_commit(self) -> None:
        """As in Hive, a partition that is written exists again, even if it was dropped."""
        partitions = self._partitions
        dropped = [folder for folder, place in partitions.recorded.items() if place is None]
        if restored := [
            f for each in self._written if dropped for f in partitions.same_as(each, dropped)
        ]:
            with changing_partition_records(partitions.table.folder) as records:
                for folder in restored:
                    records.pop(folder, None)
