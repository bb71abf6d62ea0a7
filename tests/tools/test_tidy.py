"""tools/tidy.py, on a unity build of a few lines."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

TIDY = Path(__file__).parents[2] / "tools/tidy.py"

pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy-19"), reason="needs clang-tidy-19")


@pytest.fixture
def project(tmp_path: Path) -> Path:
    (tmp_path / "a.h").write_text("#pragma once\n")
    (tmp_path / "a.cc").write_text('#include "a.h"\n')
    (tmp_path / "b.cc").write_text("")
    build = tmp_path / "build"
    build.mkdir()
    unity = build / "unity.cxx"
    unity.write_text(f'#include "{tmp_path}/a.cc"\n#include "{tmp_path}/b.cc"\n')
    command = {"directory": str(build), "file": str(unity), "command": f"c++ -c {unity}"}
    (build / "compile_commands.json").write_text(json.dumps([command, command]))
    return tmp_path


def tidy(project: Path, *files: str) -> tuple[int, str]:
    command = [str(TIDY), f"--root={project}", "build", *files]
    run = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    return run.returncode, run.stdout


def test_one_run_covers_a_unity_files_sources_and_headers(project: Path) -> None:
    assert tidy(project) == (0, "clang-tidy: 1 of 1 runs are clean, over 3 files\n")


@pytest.mark.parametrize("name", ["a.h", "b.cc"])
def test_a_finding_inside_a_unity_file_fails(project: Path, name: str) -> None:
    (project / name).write_text("struct not_camel_case {};\n")
    status, output = tidy(project)
    assert status == 1
    assert f"{name}:1:8: error" in output


@pytest.mark.parametrize("name", ["c.h", "c.cc"])
def test_a_file_that_the_build_leaves_out_fails(project: Path, name: str) -> None:
    (project / name).write_text("")
    status, output = tidy(project)
    assert status == 1
    assert f"{name}: no target compiles" in output


def test_naming_a_source_checks_it_alone(project: Path) -> None:
    (project / "b.cc").write_text("struct not_camel_case {};\n")
    assert tidy(project, "a.cc")[0] == 0
    assert tidy(project, "b.cc")[0] == 1
