"""`scripts/guest`: a shell, or one command, in a guest."""

import sys

from harness.guest import KERNELS, Guest


def main(kernel=None, *command):
    if kernel not in KERNELS:
        print(f"usage: scripts/guest {'|'.join(KERNELS)} [COMMAND]", file=sys.stderr)
        return 2
    if not command:
        print(f"Booting Linux {kernel}. `exit` ends the guest, and so does Ctrl-A X.", file=sys.stderr)
        return Guest(kernel).run_on_terminal()
    with Guest(kernel) as guest:
        result = guest.run(" ".join(command), check=False, timeout=None)
    sys.stdout.write(result.stdout)
    sys.stderr.write(result.stderr)
    return result.status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
