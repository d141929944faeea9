"""`scripts/test quick`: the checks that fit in a minute, chosen by what changed. Its arguments are pytest's."""

import sys
import textwrap

import pytest

ALWAYS = ("lint/test_includes.py", "lint/test_unit.py", "live/test_scrape.py")
# Tests that run only if a changed file's path starts with one of these.
WHEN_CHANGED = {
    "rules/test_rules.py": ("dashboards/rules/", "docs/alerts.md", "tests/rules/"),
    "dashboards/test_lint.py": ("dashboards/", "tests/dashboards/"),
    "dashboards/test_source.py": ("dashboards/", "tests/dashboards/"),
    "scripts/test_commands.py": ("scripts/", "tests/scripts/test_commands.py"),
}
# Of these, only the tests that need no running exporter.
STATIC_PART = "promise"
# It takes the time that is left, so it comes last.
LINTERS = "lint/test_linters.py"


class Quick:
    """A pytest plugin that drops the tests with nothing to do, and says what there was no time for."""

    def __init__(self):
        self._left_out = []

    def pytest_configure(self, config):
        # Imported only now, so that pytest can rewrite the assertions in the harness.
        from lint.changes import changed

        tests = [test for test, inputs in WHEN_CHANGED.items()
                 if any(str(path).startswith(inputs) for path in changed())]
        tests += [STATIC_PART] * (config.rootpath / STATIC_PART).exists()
        config.args += [f"tests/{test}" for test in (*tests, LINTERS)]

    @staticmethod
    def _is_wanted(item):
        if item.nodeid.startswith(STATIC_PART):
            return not {"live", "guest", "machine", "boot"} & set(item.fixturenames)
        return not item.nodeid.startswith(LINTERS) or item.callspec.params["files"]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items):
        yield
        items[:] = sorted(filter(self._is_wanted, items), key=lambda item: item.nodeid.startswith(LINTERS))

    def pytest_runtest_logreport(self, report):
        if report.when == "call":
            self._left_out += [value for name, value in report.user_properties if name == "left_out"]

    def pytest_terminal_summary(self, terminalreporter):
        if self._left_out:
            terminalreporter.write_line(f"Left out for lack of time: clang-tidy on {len(self._left_out)} sources. "
                                        "Run this again to go on, or `scripts/test tests/lint` to check them all.")
            terminalreporter.write_line(textwrap.fill(" ".join(sorted(self._left_out)), 120))


if __name__ == "__main__":
    sys.exit(pytest.main(["-c", "tests/pytest.ini", *(f"tests/{test}" for test in ALWAYS), *sys.argv[1:]], [Quick()]))
