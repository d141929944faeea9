"""How scripts/bench finds and builds the commit given to --against."""

import subprocess

import pytest

from scripts.checkout import Checkout


def git(root, *words):
    subprocess.run(["git", "-C", root, "-c", "user.name=a", "-c", "user.email=a@example.org", *words], check=True,
                   capture_output=True)


@pytest.fixture
def checkout(tmp_path):
    """Its build copies the file `version`, and its benchmark prints the binary that it is given."""
    checkout = Checkout(tmp_path / "a checkout")
    checkout.fake("bin/meson", '''case "$1 $3" in compile*against*)
        mkdir "$3" && install "$3/../version" "$3/sched_exporter" && [ ! -e "$HOME/broken" ];; esac''')
    checkout.write("tests/bench/__main__.py", "import sys\nprint(open(sys.argv[-1].split('=', 1)[1]).read())\n")
    git(checkout.root, "init")
    for version in ("first", "second"):
        checkout.write("version", version)
        git(checkout.root, "add", "version")
        git(checkout.root, "commit", "-m", version)
    checkout.write("version", "uncommitted")
    return checkout


def test_each_commit_is_built_from_its_own_sources_and_once(checkout):
    runs = [["--against", "HEAD~"], ["--against=HEAD"], ["--against", "HEAD^"]]
    assert [checkout.run("bench", "switch", *flags).stdout for flags in runs] == ["first\n", "second\n", "first\n"]
    assert sum("compile" in call and "/against/" in call for call in checkout.calls("meson")) == 2


def test_a_failed_build_is_not_kept(checkout):
    checkout.write("../broken", "")
    for _ in range(2):
        done = checkout.run("bench", "--against", "HEAD")
        assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize("flags, message", [(["--against", "nonesuch"], "unknown revision nonesuch"),
                                            (["--against"], "--against needs a revision")])
def test_a_bad_revision_is_refused_before_any_build(checkout, flags, message):
    done = checkout.run("bench", *flags)
    assert (done.returncode, done.stderr) == (1, f"bench: {message}\n")
    assert checkout.calls("meson") == []


def test_a_shallow_clone_is_told_how_to_get_the_commit(checkout, tmp_path):
    git(tmp_path, "clone", "--depth=1", checkout.root.as_uri(), "shallow")
    done = Checkout(tmp_path / "shallow").run("bench", "--against", "HEAD~")
    assert done.returncode == 1
    assert "git fetch --unshallow" in done.stderr
