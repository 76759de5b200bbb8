"""Runs the commands that a page of the manual shows."""

import os
import re
import subprocess

from conftest import ROOT


def blocks_of(page, language="sh"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def run_blocks(blocks, programs, folder):
    """`programs` is the folder of the `sluice` command."""
    env = os.environ | {"PATH": f"{programs}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", "".join(blocks)], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
