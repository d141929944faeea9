"""What the page makes of a canned summary."""

import re

from page import canned
from page.canned import amounts, cgroup, distribution, finding, stall, task
from page.reading import by_name, names

HTML = "<img src=x>&amp;"


def test_it_leads_with_the_findings_and_notes_as_the_exporter_words_them(show, browser):
    notes = ["Only tasks that match --filter.cgroup=/a are measured."]
    page = show(findings=[finding(f"/{i}", f"Finding {i}.") for i in range(20)], more_findings=7, notes=notes)
    assert re.search(r"db.service is delayed by build.service.*--filter.cgroup=/a.*Finding 0\..*What to do: Raise its "
                     r"CPU weight\..*app.slice CPUWeight=1000\nsystemctl.*Finding 1\..*18 more.*How long",
                     page["text"], re.S)
    assert page["notes"] == notes and browser.run("return headline.className") == "bad"
    browser.click("#findings [data-action=expand]")
    page = browser.read()
    assert len(page["findings"]) == 20 and "left out 7" in page["text"]


def test_every_table_has_its_figures(show):
    page = show(softirqs=[distribution("net_rx", 50)], hits=[{"name": "kfree_skb", "count": 12}],
                functions=[distribution("fsync", 0, oldest_call_seconds=4.2)])
    figures = ["1,000", "2.09 s", "2.09 ms", "90 µs", "29 ms", "31 ms"]
    assert page["tiles"] == ["10%", "29 ms", "31 ms", "2.09"]
    assert page["waits"][:3] == [["All waits", *figures], ["After a wakeup", *figures],
                                 ["After preemption", "0", *"–" * 5]]
    assert (page["oncpu"], page["offcpu"]) == ([["blocked", *figures]], [["sleep", *figures]])
    assert page["softirqs"][0][:2] == ["net_rx", "5"]
    assert page["functions"] == [["fsync\na call has run for 4.2 s", "0", *"–" * 5]]
    assert page["hits"] == [["kfree_skb", "1.2", "12"]]
    assert by_name(page["cgroups"]) == {
        "/db.service": ["50%", "400 ms/s", "100 ms/s", "–", "29 ms", "neighbor 100%", "100% /build.service"]}


def test_a_healthy_node_with_a_few_drops_has_no_warning(show, browser):
    page = show(level="ok", findings=[], dropped=[{"name": "unpaired", "count": 3}])
    assert "3 unpaired" in page["text"]
    assert browser.run("return [...document.querySelectorAll('.warn, .bad')].map(node => node.textContent)") == []


def test_an_empty_window_has_no_broken_figures(show):
    page = show(seconds=0, waits=[distribution(name, 0) for name in ("all", "wakeup")], longest_wait_seconds=0,
                cgroups=[cgroup("/a", oncpu_seconds=0, lost_share=0, waits=distribution("all", 0))], stalls=[])
    assert page["tiles"] == [*"–" * 4] and names(page) == ["/a"] and "No long wait" in page["text"]
    assert not re.search("NaN|undefined|null|Infinity|∞", page["text"])


def test_rounding_does_not_lift_a_quantile_above_the_longest_wait(show):
    page = show(waits=[distribution(name, p99=4.96) for name in ("all", "wakeup")], longest_wait_seconds=4.96)
    assert page["tiles"][1:3] == ["4.96 s", "4.96 s"]


def test_causes_and_culprits_keep_their_true_shares(show):
    rows = by_name(show(cgroups=[
        cgroup("/burst", {"neighbor": 4}, {"/old": 2, "/new": 0.02}),
        cgroup("/reclaim", {"kernel": 4, "interrupt": 1}, kernel_threads=amounts({"kswapd": 3, "kworker": 1})),
        cgroup("/robbed", interrupted={"interrupt": 0.001, "steal": 0.5}, blocked={"iowait": 2, "uninterruptible": 0}),
        cgroup("/job", {"low_priority": 5}, throttled_seconds=7.5)])["cgroups"])
    assert rows["/burst"][-1] == "50% /old\n0.5% /new\n50% others"
    assert rows["/reclaim"][-2] == "kernel 80% (kswapd, kworker), interrupt 20%"
    assert rows["/robbed"][-2] == "steal takes 50% of its running time\nblocked 200 ms/s (iowait)"
    assert rows["/job"][1:] == ["–", "100 ms/s", "750 ms/s", "29 ms", "waits 500 ms/s at low priority", ""]


def test_the_root_cgroup_is_named_in_words(show):
    page = show(cgroups=[cgroup("/", {"neighbor": 1}, {"/": 1})],
                stalls=[stall(task=task(cgroup="/"), ran=task(cgroup="/"))])
    assert page["text"].count("the root cgroup") == 4 and not re.search(r"\s/\s", page["text"])


def test_a_stall_says_what_held_the_cpu(show):
    page = show(stalls=[stall(is_ongoing=True), *(stall(held_by=holder) for holder in ("interrupt", "steal", "idle")),
                        stall(held_by="unknown", held_seconds=0, ran=None)])
    assert page["stalls"][0] == ["2.1 s", "ongoing", "1", "api /a tid 9", "make /b tid 7, real-time, for 1.5 s"]
    assert [row[-1] for row in page["stalls"][1:]] == [
        "interrupts, for 1.5 s", "the hypervisor, for 1.5 s", "nothing: the CPU was idle, for 1.5 s", "not traced"]


def test_of_500_cgroups_the_worst_show_and_all_can_be_sorted_and_shown(show, browser):
    def after_click(selector):
        browser.click(selector)
        return names(browser.read())

    def services(*numbers):
        return [f"/{i}.service" for i in range(*numbers)]

    page = show(cgroups=canned.many_cgroups(500))
    assert names(page) == services(500, 490, -1) and "490 more" in page["text"]
    assert after_click("[value=running]") == services(1, 11)
    assert after_click("[value=name]") == services(1, 11)
    assert after_click("[value=name]") == services(500, 490, -1)
    assert after_click("#more button") == services(500, 0, -1)


def test_the_search_finds_any_cgroup_however_it_is_typed(show, browser):
    show(idle_cgroups=["/Idle.service"], cgroups=[
        *canned.many_cgroups(20), cgroup("/backup", {"low_priority": 5}), cgroup("/pod", alias="shop/cart"),
        cgroup("/db", command="postgres"), cgroup("/")])
    for text, found in {"/7.SERVICE ": "/7.service", " idle": "/Idle.service", "backup": "/backup", "cart shop": "/pod",
                        "Postgres": "/db", "root": "the root cgroup"}.items():
        assert names(browser.enter("search", text)) == [found]
    assert "No cgroup matches “nginx”." in browser.enter("search", "nginx")["text"]


def test_a_cgroup_links_to_its_profile_if_there_are_profiles(show, browser, proxy, stepped):
    proxy.prefix = "/nodes/a"
    assert "profile" not in show(cgroups=[cgroup("shop/cart", path="/pods/a&b"), cgroup("other", path="")])["text"]
    proxy.canned["/summary"]["has_profiles"] = True
    stepped.step()
    assert browser.run("return [...cgroups.querySelectorAll('a[download]')].map(a => a.href)") == [
        f"{proxy.origin}/nodes/a/debug/pprof/offcpu?seconds=10&cgroup=%2Fpods%2Fa%26b"]


def everywhere(name):
    """Fields that put the name in 15 places on the page."""
    return dict(host=name, headline=name, notes=[name], findings=[finding(name, name, [name])],
                cgroups=[cgroup(name, {"neighbor": 1, "kernel": 1}, {name: 1}, alias=name,
                                kernel_threads=amounts({name: 1}))],
                stalls=[stall(task=task(name, name), ran=task(name, name))], functions=[distribution(name)],
                hits=[{"name": name, "count": 1}])


def test_names_stay_text_and_the_policy_forbids_markup_and_other_origins(show, browser, proxy):
    browser.leave()
    assert show(**everywhere(HTML))["text"].count(HTML) == 15
    assert browser.run("return document.images.length") == 0 and browser.errors() == []
    assert browser.run("try { document.body.innerHTML = '<b>' } catch (error) { return error.name }") == "TypeError"
    elsewhere = proxy.origin.replace("127.0.0.1", "localhost")
    assert browser.run("""return new Promise(resolve => {
        document.onsecuritypolicyviolation = event => event.blockedURI.startsWith(arguments[0]) &&
            resolve(event.effectiveDirective);
        fetch(arguments[0]).catch(() => {});
    })""", elsewhere) == "connect-src"


def test_nothing_overflows_on_any_screen(show, browser):
    def overflowing():
        return browser.run("""return [...document.querySelectorAll("html, section, td, th, #heatmap *")]
            .filter(node => node.getBoundingClientRect().right > document.documentElement.clientWidth ||
                            node instanceof HTMLElement && node.scrollWidth > node.clientWidth + 1)
            .map(node => node.outerHTML.slice(0, 80))""")

    name = "/kubepods.slice/kubepods-burstable-pod" + "0123456789abcdef" * 4
    try:
        for width in 390, 970:
            browser.devtools("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1,
                             mobile=False)
            page = show(**everywhere(name))
            assert page["text"].count(name) == 15 and page["cells"] == 61
            assert overflowing() == []
    finally:
        browser.devtools("Emulation.clearDeviceMetricsOverride")
