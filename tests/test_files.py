"""What every reader and writer does with a file's name, and with its permissions."""

import gzip
import os
import struct
import zipfile

import pytest

from sklearn_sglove import WordVectors, io
from sklearn_sglove._files import write_atomically

VECTORS = WordVectors(["cat"], [[1.0, 2.0]])
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX names and permissions")


@posix
@pytest.mark.parametrize("name", ["a*", "a[b]", "zip::ab", "~ab", "http://localhost/ab"])
def test_a_name_means_the_local_file_of_that_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "http:/localhost").mkdir(parents=True)
    (tmp_path / "ab.gz").write_bytes(gzip.compress(b"dog 3 4\n"))
    io.write_vectors(VECTORS, f"{name}.gz", format="glove")
    assert gzip.decompress((tmp_path / f"{name}.gz").read_bytes()).startswith(b"cat ")
    assert list(io.read_vectors(f"{name}.gz")) == ["cat"]


def test_an_archive_is_not_read_in_part(tmp_path):
    with zipfile.ZipFile(tmp_path / "texts.zip", "w") as archive:
        for name in "ab":
            archive.writestr(name, "some words")
    with pytest.raises(ValueError, match=r"texts\.zip is an archive"):
        list(io.TextCorpus(tmp_path, decode_error="ignore"))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_bad_bytes_in_utf_16_are_named_by_their_line(tmp_path, encoding):
    text = "\ufeff" + "a line\n" * 5000 + "\udc00\n"
    (tmp_path / "a").write_bytes(text.encode(encoding, "surrogatepass"))
    with pytest.raises(ValueError, match=r"a, line 5001: .*encoding='utf-16'"):
        list(io.TextCorpus(tmp_path))


@pytest.fixture
def shared(tmp_path):
    """A saved file of another group than ours, and if we may, of another owner."""
    groups = [4321] if os.getuid() == 0 else sorted(set(os.getgroups()) - {os.getgid()})
    if not groups:
        pytest.skip("needs root or two groups")
    VECTORS.save(path := tmp_path / "v")
    os.chown(path, os.getuid() or 1234, groups[0])
    return path


def permissions(status):
    return status.st_uid, status.st_gid, status.st_mode & 0o777


@posix
@pytest.mark.parametrize("mode", [0o640, 0o400, 0o664])
def test_a_replaced_file_keeps_its_owner_group_and_mode(shared, monkeypatch, mode):
    shared.chmod(mode)
    before, first_modes, fchown = permissions(shared.stat()), [], os.fchown

    def watch(draft, *ids):
        first_modes.append(os.fstat(draft).st_mode & 0o077)
        fchown(draft, *ids)

    monkeypatch.setattr(os, "fchown", watch)
    VECTORS.save(shared)
    assert permissions(shared.stat()) == before
    assert set(first_modes) == {0}


@posix
@pytest.mark.parametrize(("old", "new"), [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_nobody_gains_access_where_the_group_cannot_be_kept(shared, monkeypatch, old, new):
    def refuse(*_):
        raise PermissionError

    shared.chmod(old)
    monkeypatch.setattr(os, "fchown", refuse)
    VECTORS.save(shared)
    assert shared.stat().st_mode & 0o777 == new


def test_a_replaced_file_keeps_its_access_list(tmp_path):
    # The owner may write, user 1234 may read, and the group and the rest may do nothing.
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    VECTORS.save(path := tmp_path / "v")
    try:
        os.setxattr(path, "system.posix_acl_access", acl)
    except (AttributeError, OSError):
        pytest.skip("needs access lists")
    VECTORS.save(path)
    assert os.getxattr(path, "system.posix_acl_access") == acl


@posix
def test_a_new_file_has_the_usual_mode(tmp_path):
    VECTORS.save(tmp_path / "v")
    (tmp_path / "usual").touch()
    assert permissions((tmp_path / "v").stat()) == permissions((tmp_path / "usual").stat())


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_is_not_read_letter_by_letter(tmp_path, encoding):
    (tmp_path / "a").write_bytes("cats chase\nmice\n".encode(encoding))
    assert [text.strip() for text in io.TextCorpus(tmp_path)] == ["cats chase", "mice"]


def test_a_save_deletes_the_drafts_of_killed_writers_and_of_no_other(tmp_path):
    path, left = tmp_path / "a[1].bin", tmp_path / ".a[1].bin.0123abcd.tmp"
    others = [tmp_path / ".b.bin.0123abcd.tmp", tmp_path / ".a[1].bin.notes.tmp"]
    for each in left, *others:
        each.write_text("erased")
    with write_atomically(path) as slow:
        slow.write(b"slow")
        with write_atomically(path) as quick:
            quick.write(b"quick")
    assert path.read_bytes() == b"slow"
    assert set(tmp_path.iterdir()) == {path, *others}
