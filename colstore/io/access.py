"""Who may use a file or folder on a disk: its mode, owner, group and POSIX ACL."""

import errno
import os
import stat
from contextlib import suppress
from typing import NamedTuple

from colstore.io import files
from colstore.io.location import Location

_ACL = "system.posix_acl_access"


class Access(NamedTuple):
    mode: int
    owner: int
    group: int
    acl: bytes | None = None


def read_access(location: Location) -> Access | None:
    """None if nothing is there, and on a store, where pyarrow gives no permissions."""
    if not location.is_local:
        return None
    with suppress(FileNotFoundError, NotADirectoryError), files.naming(location):
        status, acl = os.stat(location.path), None
        with suppress(OSError, AttributeError):  # It has none, or the system has none.
            acl = os.getxattr(location.path, _ACL)
        return Access(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl)
    return None


def grant(location: Location, access: Access | None) -> None:
    """Give a file or folder of ours the access, as far as this user and the filesystem can."""
    if access is None or (current := read_access(location)) in (None, access):
        return
    mode = access.mode
    if not _change_owner(location.path, access):
        # What one group was allowed must not pass to another.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with files.naming(location):
        try:
            if access.acl:
                os.setxattr(location.path, _ACL, access.acl)
            elif current and current.acl:
                os.removexattr(location.path, _ACL)
            os.chmod(location.path, mode)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP):  # FAT and SMB have fixed modes.
                raise


def _change_owner(path: str, access: Access) -> bool:
    """Whether the file now has the group. Only root may also give it away."""
    for owner in (access.owner, -1):
        with suppress(OSError):
            os.chown(path, owner, access.group)
            break
    return os.stat(path).st_gid == access.group


def copy_access(model: Location, target: Location) -> None:
    grant(target, read_access(model))


def make_shared_folder(folder: Location, model: Access | None) -> None:
    """Make a folder that whoever may use the model's may use too."""
    files.make_folders(folder)
    grant(folder, model and model._replace(mode=model.mode | stat.S_IRWXU))
