#!/usr/bin/env python3
"""Runs the kit's `sluice` with the libraries of this Python's PyTorch."""

import os
import sys

from check import KIT, environment

if __name__ == "__main__":
    os.execve(KIT / "bin/sluice", ["sluice", *sys.argv[1:]], environment())
