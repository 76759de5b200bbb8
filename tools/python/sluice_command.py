"""The `sluice` command of the wheel. It does not import the package, which would load PyTorch."""

import os
import sys
from importlib.metadata import requires, version
from pathlib import Path


def main() -> None:
    needed = next(line for line in requires("sluice") or [] if line.startswith("torch=="))
    if not version("torch").startswith(needed.removeprefix("torch==").removesuffix("*")):
        sys.exit(f"error: PyTorch {version('torch')} is installed; run `pip install '{needed}'`")
    os.execv(Path(__file__).parent / "sluice/bin/sluice", ["sluice", *sys.argv[1:]])
