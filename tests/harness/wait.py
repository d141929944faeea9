"""Waiting for a condition, so that no test has to guess a delay."""

import collections
import reprlib
import sys
import time

BRIEF = reprlib.Repr()
BRIEF.maxstring = BRIEF.maxother = 300
BRIEF.maxlist = BRIEF.maxset = BRIEF.maxdict = BRIEF.maxtuple = 20


def wait_for(condition, timeout=30, what="a condition", interval=0.05):
    """Returns the first true value of condition(). A timeout shows the values that the last attempt saw."""
    deadline = time.monotonic() + timeout
    while time.monotonic() <= deadline:
        if value := condition():
            return value
        time.sleep(interval)
    value, seen = observe(condition)
    if not value:
        raise TimeoutError("\n  ".join([f"waited {timeout} s for {what}. The last attempt saw:", *seen]))
    return value


def observe(condition):
    """Returns condition(), and lines that give what each call in it returned and what its variables held.

    A comparison yields only False, and pytest explains nothing outside an assert statement.
    """
    here, results, variables = sys._getframe(), collections.deque(maxlen=20), []

    def on_event(frame, event, result):
        if event != "return":
            return
        if frame.f_back is here:
            variables.extend(frame.f_locals.items())
        elif frame.f_back and frame.f_back.f_back is here:
            results.append((frame.f_code.co_qualname, frame.f_locals.get("name", ""), result))

    earlier = sys.getprofile()
    sys.setprofile(on_event)
    try:
        value = condition()
    finally:
        sys.setprofile(earlier)
    return value, [*(f"{function}({subject}) -> {BRIEF.repr(result)}" for function, subject, result in results),
                   *(f"{name} = {BRIEF.repr(held)}" for name, held in variables if not callable(held))]
