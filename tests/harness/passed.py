"""Remembers the inputs on which a slow tool has passed, for tools whose verdict depends on nothing but the input."""

import hashlib

from harness.paths import CACHE


def unless_passed_before(tool, inputs, run):
    """Returns the complaint of `run()`, or nothing. `inputs` are the bytes of all that the verdict depends on."""
    record = CACHE / "passed" / tool / hashlib.sha256(b"\0".join(inputs)).hexdigest()
    if record.exists():
        return ""
    if not (complaint := run()):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
    return complaint
