"""The `sluice` command of the wheel. It does not import the package, which would load NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores these two, and a program that it starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    packages = os.path.dirname(os.path.dirname(__file__))
    os.execv(os.path.join(packages, "sluice/bin/sluice"), ["sluice", *sys.argv[1:]])
