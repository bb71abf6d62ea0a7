"""Reads deploy/ through the programs that are meant to read it."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def compose(vendor, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith("BLASD_")} | variables
    files = ["-f", DEPLOY / f"compose.{vendor}.yaml", "--profile", "*"]
    return json.loads(output("docker-compose", *files, "config", "--format", "json", env=env))
