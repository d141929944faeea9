"""The file of --cgroup.aliases, as people write and save it."""

import pytest

from harness.wait import wait_for
from live.node import ID, Node
from live.startup import check_refusal, run_exporter

CONTAINER, MACHINE = f"/system.slice/docker-{ID}.scope", "/qemu.slice/100.scope"
CLEAN = f"{ID} shop-db\n{MACHINE} mail server\n"
EXPECTED = {CONTAINER: "shop-db", MACHINE: "mail server"}
FORMS = {
    "clean": CLEAN,
    "crlf and a bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs, blanks and comments": f"# ours\n\n  {ID}\t\tshop-db  # the database\n \t\n{MACHINE}\tmail server",
    "short id and whole path": f"{ID[:12].upper()} shop-db\n/sys/fs/cgroup{MACHINE}/ mail server\n",
    "whole path on a hybrid host": f"{ID} shop-db\n/sys/fs/cgroup/unified{MACHINE} mail server\n",
    "repeated": CLEAN * 2,
}


@pytest.fixture
def node(live):
    node = Node(live)
    node.make(CONTAINER, MACHINE)
    node.file = f"{node.root}/aliases"
    return node


def aliases(exporter):
    return {one.labels["cgroup"]: one.labels["alias"] for one in exporter.scrape().series("sched_cgroup_info")
            if one.labels["alias"]}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(live, node, form):
    live.write(node.file, FORMS[form])
    with node.exporter(f"--cgroup.aliases={node.file}") as exporter:
        assert aliases(exporter) == EXPECTED


@pytest.mark.parametrize("text, problem, advice", [
    (f"{CLEAN}\n{ID}\n", "line 4 has no name", "write CONTAINER_ID_OR_PATH"),
    (f"shop-db {ID}\n", "line 1 starts with 'shop-db'", "give a cgroup's path"),
    (f"{CLEAN}{ID[:12]} other\n", "line 1 and line 3", "remove one"),
    (CLEAN.encode("utf-16"), "UTF-16", "save the file as UTF-8"),
    (f"\r\n{ID} caf\xe9\r\n".encode("latin-1"), "line 2", "save the file as UTF-8"),
    (f"{CLEAN}\0\n", "line 3", "save the file as UTF-8"),
    (None, "No such file", "give a file"),
], ids=["no name", "swapped", "two names", "utf-16", "latin-1", "nul", "missing"])
def test_a_bad_file_stops_the_start(live, node, text, problem, advice):
    if text:
        live.write(node.file, text)
    check_refusal(run_exporter(live, f"--cgroup.aliases={node.file}"), 2, problem, advice)


def test_a_change_is_taken_in_and_a_bad_one_leaves_the_last_good_file_in_force(live, node):
    live.write(node.file, "")
    with node.exporter(f"--cgroup.aliases={node.file}") as exporter:
        assert aliases(exporter) == {}
        live.write(node.file, CLEAN)
        wait_for(lambda: aliases(exporter) == EXPECTED)
        live.write(node.file, f"{ID} new\nnonsense\n")
        wait_for(lambda: "line 2 has no name" in exporter.log)
        assert aliases(exporter) == EXPECTED
        live.write(f"{node.file}.new", f'{ID} "a\\b<c>\n')
        live.run(f"mv {node.file}.new {node.file}")
        wait_for(lambda: aliases(exporter) == {CONTAINER: '"a\\b<c>'})
        assert exporter.log.count("keeping the last good aliases") == 1
