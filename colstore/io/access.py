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
    status = files.status_of(location)
    return status and access_in(status, location)


def access_in(status: os.stat_result, location: Location) -> Access:
    """As `read_access`, for a caller that has the file's status."""
    try:
        acl = os.getxattr(location.path, _ACL)
    except (OSError, AttributeError):  # It has none, or the system has none.
        acl = None
    return Access(stat.S_IMODE(status.st_mode), status.st_uid, status.st_gid, acl)


def grant(location: Location, access: Access | None) -> None:
    """Give a file or folder of ours the access, as far as this user and the filesystem can."""
    if access is None or (current := read_access(location)) is None or current == access:
        return
    mode, has_owners = access.mode, (current.owner, current.group) == (access.owner, access.group)
    if not has_owners and not _change_owner(location.path, access):
        # What one group was allowed must not pass to another.
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with files.naming(location):
        try:
            if access.acl:
                os.setxattr(location.path, _ACL, access.acl)
            elif current.acl:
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
