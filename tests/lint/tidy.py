"""Runs clang-tidy on a source. It takes seconds a file, so an input that has passed before is not checked again."""

import functools
import json
import os
import shlex
import subprocess
import sysconfig
from pathlib import Path

from harness.passed import unless_passed_before
from harness.paths import BUILD, ROOT
from lint.checkout import complaint

TIDY = ["clang-tidy", "--quiet"]
# The recorded commands may be gcc's.
TOLERANT = "-Wno-unknown-warning-option"
BPF_FLAGS = ["-target", "bpf", "-O2", "-Wall", "-I.",
             f"-idirafter/usr/include/{sysconfig.get_config_var('MULTIARCH')}"]
# A tracepoint hands over its pointers as integers.
BPF_CHECKS = "--checks=-performance-no-int-to-ptr"


@functools.cache
def compile_commands():
    return {Path(entry["directory"], entry["file"]).resolve(): entry
            for entry in json.loads((BUILD / "compile_commands.json").read_text())}


def can_check(path):
    return path.name.endswith(".bpf.c") or ROOT / path in compile_commands()


@functools.cache
def version():
    return subprocess.check_output([*TIDY, "--version"])


def inputs_of(arguments, directory, compiler_arguments):
    """The tool, its settings, the flags, and the text of the file and of all that it includes."""
    text = subprocess.run(["clang", *compiler_arguments, TOLERANT, "-E", "-frewrite-includes"], cwd=directory,
                          capture_output=True).stdout
    settings = subprocess.check_output([*TIDY, "--dump-config", *arguments], cwd=ROOT)
    return [version(), settings, os.fsencode(shlex.join(compiler_arguments)), text]


def tidy_complaint(path, timeout=None):
    """What clang-tidy objects to, or nothing. Raises subprocess.TimeoutExpired."""
    if path.name.endswith(".bpf.c"):
        arguments = [BPF_CHECKS, path, "--", *BPF_FLAGS]
        inputs = inputs_of(arguments, ROOT, [*BPF_FLAGS, str(path)])
    else:
        entry = compile_commands()[ROOT / path]
        words = shlex.split(entry["command"])
        flags = words[next(index for index, word in enumerate(words) if word.startswith("-")):words.index("-MD")]
        arguments = ["-p", BUILD, f"--extra-arg={TOLERANT}", ROOT / path]
        inputs = inputs_of(arguments, entry["directory"], [*flags, entry["file"]])
    return unless_passed_before("clang-tidy", inputs, lambda: complaint([*TIDY, *arguments], timeout=timeout))
