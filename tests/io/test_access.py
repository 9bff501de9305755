import os
import struct

import pytest

from colstore.io import access, locate

USER, GROUP_OWNER, MASK, OTHER, NO_ID = 2, 4, 16, 32, 0xFFFFFFFF


@pytest.fixture
def pair(tmp_path):
    for name in "ab":
        (tmp_path / name).touch()
    return locate(tmp_path / "a"), locate(tmp_path / "b")


def test_an_acl_is_copied_since_its_mask_alone_would_open_the_file_to_the_group(pair):
    entries = [(1, 6, NO_ID), (USER, 6, 99), (GROUP_OWNER, 0, NO_ID), (MASK, 6, NO_ID)]
    acl = struct.pack("<I", 2) + b"".join(
        struct.pack("<HHI", *entry) for entry in [*entries, (OTHER, 0, NO_ID)]
    )
    try:
        os.setxattr(pair[0].path, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("this filesystem has no ACLs")
    access.copy_access(*pair)
    assert os.getxattr(pair[1].path, "system.posix_acl_access") == acl


def test_a_group_that_cannot_be_kept_passes_on_no_rights(pair, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    access.grant(pair[1], access.Access(0o664, os.getuid(), os.getgid() + 1))
    assert access.read_access(pair[1]).mode == 0o644
