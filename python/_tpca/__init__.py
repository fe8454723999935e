"""The native module of `tpca`, and its command, which stands apart so as to start without NumPy."""

import sys

from . import native


def main() -> int:
    """The `tpca` command."""
    import signal

    # Python's handler would hold Ctrl-C back until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return native.main(sys.argv)
