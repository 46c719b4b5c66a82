"""The `optrec` command, which is also `python -m optrec`."""

import signal
import sys

from optrec import _native


def main() -> int:
    """Run the command line, and return its exit status."""
    # Python's handler would wait for the command to return. The command sets its own.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
