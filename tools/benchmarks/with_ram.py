#!/usr/bin/env python3
"""Runs a command as if the machine had little RAM, page cache included.

    with_ram.py GIB COMMAND [ARG ...]

Ballast processes hold all available memory but GIB gibibytes while the command runs. That needs no
privileges, only a machine without swap and nothing else running. If memory runs out, the kernel
ends the command first. Prints wall time, peak RSS and bytes read from disk on stderr.
"""

import mmap
import os
import subprocess
import sys
import time
from pathlib import Path

LEAST_BALLAST = 64 << 20
MOST_BALLAST = 256 << 20  # For each process, so that the command is the largest.


def meminfo(field: str) -> int:
    lines = Path("/proc/meminfo").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field + ":"))


def set_oom_score(score: int) -> None:
    Path("/proc/self/oom_score_adj").write_text(str(score))


def hold(size: int, release: tuple[int, int]) -> int:
    """Forks a process that keeps `size` bytes resident until the `release` pipe closes."""
    ready_read, ready_write = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(release[1])
        set_oom_score(900)
        with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | mmap.MAP_POPULATE):
            os.write(ready_write, b".")
            os.read(release[0], 1)
        os._exit(0)
    os.close(ready_write)
    os.read(ready_read, 1)
    os.close(ready_read)
    return pid


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    leave = int(float(sys.argv[1]) * 2**30)
    if leave < 2**30 or meminfo("SwapTotal"):
        sys.exit("with_ram: needs GIB >= 1 and a machine without swap")

    release = os.pipe()
    ballast = []
    while (size := min(meminfo("MemAvailable") - leave, MOST_BALLAST)) >= LEAST_BALLAST:
        ballast.append(hold(size, release))

    start = time.monotonic()
    child = subprocess.Popen(sys.argv[2:], preexec_fn=lambda: set_oom_score(1000))
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.monotonic() - start
    os.close(release[1])
    lost = sum(os.waitpid(pid, 0)[1] != 0 for pid in ballast)
    code = os.waitstatus_to_exitcode(status)
    print(
        f"with_ram: exit {code}, {seconds:.1f} s, peak RSS {usage.ru_maxrss >> 10} MiB, "
        f"read {usage.ru_inblock * 512 / 1e9:.1f} GB",
        file=sys.stderr,
    )
    if lost:
        sys.exit("with_ram: part of the ballast was killed, so the cap did not hold")
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
