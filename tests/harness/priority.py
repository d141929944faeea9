"""Puts a process of the tests ahead of whatever else runs on the host."""

import contextlib
import os
from pathlib import Path


def favor(pid, nice):
    """Gives a negative nice value to a HostProcess, with its threads and children. Without root, it does nothing.

    Each HostProcess is a session of its own. Where autogroups are on, the kernel shares a CPU equally among sessions,
    whatever the nice values within them. So the session gets the nice value too.
    """
    with contextlib.suppress(PermissionError, FileNotFoundError, ProcessLookupError):
        os.setpriority(os.PRIO_PGRP, pid, nice)
        Path(f"/proc/{pid}/autogroup").write_text(str(nice))
