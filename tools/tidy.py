#!/usr/bin/env python3
"""Runs clang-tidy once on each C++ source of a build.

LLVM's run-clang-tidy would also take generated code and the GPU compilers' commands, and would
check a file again for each target that compiles it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Command = dict[str, str]


def select_commands(build: Path) -> dict[Path, Command]:
    """Maps each of our sources to one command. The kernels' is the one for the HIP stand-in."""
    commands: list[Command] = json.loads((build / "compile_commands.json").read_text())
    return {
        source: command
        for command in commands
        if not (source := Path(command["file"]).resolve()).is_relative_to(build)
        and not re.search(r" -x (cu|hip) ", command["command"])
    }


def check(database: str, source: Path) -> bool:
    """Prints the findings in `source` and its headers, and says whether it is clean."""
    run = subprocess.run(
        ["clang-tidy-19", "--quiet", "-p", database, source],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if run.returncode != 0:
        print(run.stdout, end="", flush=True)
    return run.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder that holds compile_commands.json")
    parser.add_argument("files", type=Path, nargs="*", help="check only these")
    args = parser.parse_args()

    commands = select_commands(args.build.resolve())
    sources = [file.resolve() for file in args.files] or list(commands)
    for source in sources:
        if source not in commands:
            parser.error(f"the build does not compile {source} as C++")

    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = list(pool.map(lambda source: check(database, source), sources))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} sources are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
