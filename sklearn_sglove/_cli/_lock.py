"""Let one process at a time work on a file."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Wait for the lock on a file. The system frees it when its holder ends, however that is.

    The lock is on a hidden file beside it, because the file itself gets replaced.
    """
    with open(target.with_name(f".{target.name[:200]}.lock"), "ab") as file:
        if not _try_lock(file.fileno()):
            print(f"sglove: waiting for another run on {target.name}", file=sys.stderr, flush=True)
            while not _try_lock(file.fileno()):
                time.sleep(0.1)
        yield


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True
