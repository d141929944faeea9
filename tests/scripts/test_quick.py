"""`scripts/test quick`, with the real git and linters, in a small checkout whose other tests are stand-ins."""

import json
import re
import shutil
import subprocess

import pytest

from harness.paths import ROOT
from quick import ALWAYS, WHEN_CHANGED
from scripts.checkout import Checkout

BAD_PYTHON = "import os\n"
# clang-tidy objects to this only where it is expanded.
BAD_HEADER = '#define IS_SET(x) ((x) + atoi("1"))\n'


class Project(Checkout):
    def __init__(self, root):
        super().__init__(root)
        for name in ("harness", "lint"):
            shutil.copytree(ROOT / "tests" / name, root / "tests" / name,
                            ignore=shutil.ignore_patterns("__pycache__", "*.c"))
        for name in (".clang-format", ".clang-tidy", ".flake8", "tests/conftest.py", "tests/pytest.ini",
                     "tests/quick.py"):
            shutil.copy(ROOT / name, root / name)
        for name in (*ALWAYS, *WHEN_CHANGED):
            self.write(f"tests/{name}", "def test_stand_in():\n    pass\n")
        self.write("tests/promise/test_it.py", "def test_static():\n    pass\n\n\ndef test_live(live):\n    pass\n")
        self.write(".gitignore", "/bin/\n/build/\n/calls\n__pycache__/\n.pytest_cache/\n")
        self.write("exporter/inner.h", "#define IS_SET(x) (x)\n")
        self.write("exporter/outer.h", '#include "exporter/inner.h"\n#include <stdlib.h>\n')
        self.write("exporter/user.c", '#include "exporter/outer.h"\n\nint f(int x)\n{\n    return IS_SET(x);\n}\n')
        self.write("exporter/other.c", "int other;\n")
        self.write("build/meson-private/coredata.dat", "")
        self.write("build/compile_commands.json", json.dumps([
            {"directory": f"{root}/build", "file": file, "command": f"cc -I.. -MD -c {file}"}
            for file in ("../exporter/user.c", "../exporter/other.c")]))
        # It would fail any run that checked more than what changed.
        self.write("tests/old.py", BAD_PYTHON)
        self.git("init", "--initial-branch=main")
        self.commit()

    def git(self, *words):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=", *words], cwd=self.root, check=True,
                       capture_output=True, env={"PATH": "/usr/bin:/bin"})

    def commit(self):
        self.git("add", ".")
        self.git("commit", "--message=Change")

    def quick(self):
        """Returns the output, and the tests that passed and that failed."""
        done = self.run("test", "quick", "-rA")
        passed, failed = (set(re.findall(rf"^{word} tests/([^\s\[]+)", done.stdout, re.M))
                          for word in ("PASSED", "FAILED"))
        assert done.stdout.endswith(f"\n{len(passed)} passed, {len(failed)} failed\n"), done.stdout + done.stderr
        assert done.returncode == bool(failed), done.stdout
        return done.stdout, passed, {name.rpartition("::")[2] for name in failed}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "a checkout")


def test_a_clean_tree_gets_the_fixed_checks_alone(project):
    _, passed, failed = project.quick()
    assert passed == {*(f"{name}::test_stand_in" for name in ALWAYS), "promise/test_it.py::test_static"}
    assert not failed


def test_unpushed_uncommitted_and_untracked_files_are_checked(project):
    project.git("checkout", "--track", "-b", "work", "main")
    project.write("tests/unpushed.py", BAD_PYTHON)
    project.commit()
    project.write("exporter/other.c", "int  other;\n")
    project.write("tests/untracked.py", BAD_PYTHON)
    project.write("dashboards/rules/new.yml", "")
    output, passed, failed = project.quick()
    assert failed == {"test_flake8", "test_clang_format"}
    assert set(re.findall(r"^tests/(\w+)\.py:1:1: F401", output, re.M)) == {"unpushed", "untracked"}
    assert "rules/test_rules.py::test_stand_in" in passed


def test_a_header_selects_the_sources_that_include_it(project):
    project.write("exporter/inner.h", BAD_HEADER)
    output, _, failed = project.quick()
    assert failed == {"test_clang_tidy"} and "user.c:5" in output


def test_what_there_was_no_time_for_is_named(project):
    linters = project.root / "tests/lint/test_linters.py"
    linters.write_text(re.sub(r"(LEAST_TIDY_SECONDS =) .*", r"\1 0, 0", linters.read_text()))
    project.commit()
    project.write("exporter/inner.h", BAD_HEADER)
    output, _, failed = project.quick()
    assert not failed and re.search(r"^Left out .*\nexporter/user.c\n", output, re.M)


def test_outside_git_every_file_counts_as_changed(project):
    shutil.rmtree(project.root / ".git")
    for name in ("shellcheck", "flake8"):
        project.fake(f"bin/{name}")
    _, passed, failed = project.quick()
    assert not failed and {f"{name}::test_stand_in" for name in WHEN_CHANGED} < passed
    assert "tests/old.py" in project.calls("flake8")[0]
