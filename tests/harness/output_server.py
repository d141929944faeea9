"""The FUSE server of faults.OutputFile. Usage: output_server.py STATE_DIRECTORY MOUNT"""

import errno
import stat
import sys
import time
from pathlib import Path

import fusepy


class OneFile(fusepy.Operations):
    def __init__(self, state):
        self.state = Path(state)
        self.written = open(self.state / "written", "wb", buffering=0)

    def __call__(self, operation, *arguments):
        while (self.state / "hang").exists():
            (self.state / "holding").touch()
            time.sleep(0.01)
        return super().__call__(operation, *arguments)

    def getattr(self, path, handle=None):
        return {"st_mode": (stat.S_IFDIR if path == "/" else stat.S_IFREG) | 0o777, "st_nlink": 1}

    def truncate(self, path, length, handle=None):
        return 0

    def write(self, path, data, offset, handle):
        if (self.state / "full").exists():
            raise fusepy.FuseOSError(errno.ENOSPC)
        return self.written.write(data)


if __name__ == "__main__":
    fusepy.FUSE(OneFile(sys.argv[1]), sys.argv[2], foreground=True, allow_other=True, attr_timeout=0)
