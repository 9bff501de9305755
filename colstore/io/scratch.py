"""Scratch folders under a lease, so that those of a killed process are removed by the next one."""

import os
from contextlib import suppress

from colstore.io import files, locks
from colstore.io.location import Location

# Hive and colstore skip names that begin with `_`.
_NAME = "_scratch-colstore"


class ScratchFolder:
    """A new folder in `parent`. It will hold tables' rows, so only this user can read it."""

    def __init__(self, parent: Location) -> None:
        files.make_folders(parent)
        self._lease = locks.Lease(parent / _NAME, locks.STAGING_LEASE_SECONDS)
        self.location = parent / f"{_NAME}-{self._lease.token}"
        try:
            with suppress(OSError):  # Tidying up must not fail a query.
                self._remove_abandoned()
            if parent.is_local:
                with files.naming(self.location):
                    os.mkdir(self.location.path, mode=0o700)
            else:
                files.make_folders(self.location)
        except BaseException:
            self._lease.release()
            raise

    def _remove_abandoned(self) -> None:
        # A lease is taken before its folder is made, so the folders are listed first.
        parent = self.location.parent
        if listed := files.list_prefixed(parent, f"{_NAME}-"):
            live = {f"{_NAME}-{token}" for token in self._lease.other_tokens()}
            for name in {entry.path for entry in listed} - live:
                with suppress(OSError):  # It may be another user's.
                    files.remove_tree(parent / name)

    def remove(self) -> None:
        try:
            files.remove_tree(self.location)
        finally:
            self._lease.release()
