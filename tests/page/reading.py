"""Questions about what Browser.read() returns."""


def seconds(text):
    number, unit = text.removesuffix("/s").split()
    return float(number.replace(",", "")) * {"µs": 1e-6, "ms": 1e-3, "s": 1}[unit]


def by_name(rows):
    return {row[0].splitlines()[0]: row[1:] for row in rows}


def names(page):
    return list(by_name(page["cgroups"]))


def shows_no_figures(page):
    parts = "findings", "tiles", "waits", "cgroups", "stalls"
    return "Not live" in page["text"] and not any(page[part] for part in parts)
