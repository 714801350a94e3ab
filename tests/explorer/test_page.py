"""`exposim explore` as a user meets it: one server on loopback, and its page in Chromium."""

import http.client
import time
from urllib.parse import urlsplit

import psutil
import pytest

import exposim
from exposim.analysis.vocabulary import number
from tests.explorer.driving import CHROMIUM, answered, chromium, enter, explorer, press, reach, round_of

pytest.importorskip("bokeh", reason="the extra `explore` is not installed")

MARKUP = "<img src=x onerror=alert(1)>$$x$$"


@pytest.fixture(scope="module")
def served(plug_ins):
    """An explorer of a small graph, whose names are markup."""
    names = [f"{MARKUP}{index}" for index in range(60)]
    edges = [f"{names[i]},{names[(i * i + step) % 60]}" for i in range(60) for step in (1, 2, 5, 7, 11)]
    plug_ins.with_name("edges.csv").write_text("\n".join(["follower,followed", *edges]))
    plug_ins.with_name("page.toml").write_text(
        f'description = "</script>{MARKUP}"\nworld = {{ kind = "graph", path = "edges.csv" }}\n'
        "candidates.size = 15\nrecord.impressions = true\n"
        'sweep.policy = ["deterministic", "random", "own.py:Tilted"]'
    )
    with explorer(plug_ins.with_name("page.toml")) as (address, process):
        yield address, psutil.Process(process.pid)


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_tab(browser, served):
    """Opens tabs, none of which may raise an error or ask for anything but the explorer's own address."""
    context, faults, asked = browser.new_context(), [], []
    context.set_default_timeout(60_000)

    def opened(width=1280):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        for kind in ("pageerror", "dialog"):
            page.on(kind, lambda event: faults.append(event))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        for kind in ("request", "websocket"):
            page.on(kind, lambda request: asked.append(request.url))
        page.goto(served[0])
        answered(page)
        return page

    yield opened
    context.close()
    assert not faults
    own = served[0].removeprefix("http")
    asked = {url.removeprefix("http").removeprefix("ws") for url in asked if not url.startswith("blob:")}
    assert asked == {own, f"{own}static/js/bokeh.min.js", f"{own}ws"}  # a blob is in the browser's memory


def test_play_change_inspect_and_export_the_same_numbers(open_tab, tmp_path):
    page = open_tab()
    press(page, "Play")
    reach(page, 3)
    page.get_by_role("region", name="World B").get_by_label("policy", exact=True).select_option("Tilted")
    page.get_by_role("region", name="World B").get_by_text("Policy settings").click()
    enter(page, "B/policy.tilt", "-1")
    assert "greater than 0" in page.inner_text('[id="note:B/policy.tilt"]')
    assert page.inner_text('[id="about:B/policy.tilt"]') == "How far it <b>leans</b>."
    reach(page, round_of(page) + 2)
    enter(page, "B/policy.tilt", "0.5")
    reach(page, round_of(page) + 2)
    press(page, "Pause")
    assert page.locator("#changes li").count() == 2 and not page.inner_text('[id="note:B/policy.tilt"]')
    page.locator('[id="A/policy.kind"] option').first.evaluate("option => option.value = 'own.py:Tilted'")
    page.select_option('[id="A/policy.kind"]', "own.py:Tilted")
    answered(page)
    assert page.inner_text('[id="note:A/policy.kind"]') == "That is not one of the choices."
    enter(page, "consumer", f"{MARKUP}7")
    enter(page, "producer", f"{MARKUP}9")
    with page.expect_download() as download:
        press(page, "Export")
    download.value.save_as(tmp_path / download.value.suggested_filename)

    results = exposim.run(tmp_path / "page-explored.toml", tmp_path / "out", workers=1, report=False)
    assert results.runs["rounds_run"].tolist() == [round_of(page)] * 2
    metric, source = (
        page.input_value("#metric-0"),
        "Bokeh.documents[0].get_model_by_name('curve_0').renderers",
    )
    xs, ys = page.evaluate(f"['xs', 'ys'].map(c => {source}[1].data_source.data[c].flatMap(v => [...v]))")
    starts = [int(text.split()[2].rstrip(",")) for text in page.locator("#changes li").all_inner_texts()]
    assert set(page.evaluate(f"[...{source}[0].data_source.data.x]")) == {start - 1 for start in starts}
    rounds = results.table("rounds")
    assert set(zip(xs, ys, strict=True)) == set(zip(rounds["round"], rounds[metric], strict=True))
    for side, run in enumerate(results.runs["run"]):
        assert page.locator("#now-0 b").nth(side).inner_text() == number(metric, results.runs[metric][side])
        seen = results.table("impressions").query(f"run == '{run}' and round == {round_of(page)}")
        rows = page.locator(f"#request-{'AB'[side]} tr.examined").all_inner_texts()
        assert [[cells[0], cells[1], cells[2], cells[5]] for cells in (row.split("\t") for row in rows)] == [
            [str(each.slot), each.producer, each.source, "clicked" if each.clicked else "examined"]
            for each in seen[seen["consumer"] == f"{MARKUP}7"].itertuples()
        ]
        totals = results.table("producers").set_index(["run", "producer"]).loc[(run, f"{MARKUP}9")]
        assert page.locator("#totals b").nth(side).inner_text() == f"{totals['impressions']:,}"
    assert MARKUP in page.inner_text(".story") and not page.locator("img").count()


def test_a_phone_with_a_keyboard_beside_a_tab_that_plays_and_closes(open_tab, served):
    phone, other = open_tab(380), open_tab()
    other.select_option("#speed", "Full speed")
    press(other, "Play")
    reach(other, 3)
    for key in ("Tab", "Tab", "Enter", "Space"):
        phone.keyboard.press(key)
    answered(phone)
    assert round_of(phone) == 2
    other.close()

    phone.get_by_text("Attention", exact=True).press("Enter")
    for _ in range(2):
        phone.get_by_label("patience slider", exact=True).press("ArrowLeft")
        answered(phone)
    assert phone.locator("#changes li").first.inner_text().endswith("A and B: attention.patience = 0.78")
    marks = "Bokeh.documents[0].get_model_by_name('curve_0').renderers[0].data_source.data.x"
    phone.wait_for_function(f"() => {marks}[0] === 2")
    assert phone.evaluate("document.activeElement.id") == "slider:attention/attention.patience"
    assert phone.evaluate("document.documentElement.scrollWidth") == 380

    before = phone.input_value("#producer")
    phone.locator(".map").first.click(position={"x": 20, "y": 20})
    phone.wait_for_function("before => document.getElementById('producer').value != before", arg=before)
    press(phone, "Reset")
    assert round_of(phone) == 0 and phone.input_value('[id="attention/attention.patience"]') == "0.78"
    assert any(is_idle(served[1]) for _ in range(20))


def is_idle(process):
    spent = sum(process.cpu_times()[:2])
    time.sleep(0.5)
    return sum(process.cpu_times()[:2]) - spent < 0.02


def status(address, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)
    try:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


def test_only_its_own_page_on_loopback_is_answered(served):
    address, process = served
    own, host = urlsplit(address).path, urlsplit(address).netloc
    assert {each.laddr.ip for each in process.net_connections()} == {"127.0.0.1"}
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    upgrade["Sec-WebSocket-Key"] = "AAAAAAAAAAAAAAAAAAAAAA=="
    for ending, headers, welcome in [
        ("", {}, 200),
        ("static/js/bokeh.min.js", {}, 200),
        ("ws", upgrade, 101),
    ]:
        assert status(address, own + ending, Origin=f"http://{host}", **headers) == welcome
        assert status(address, f"/{ending}", **headers) == 403
        assert status(address, f"{own[:-2]}/{ending}", **headers) == 403
        assert status(address, own + ending, Host="other.invalid", **headers) == 403
        for origin in ("http://other.invalid", "http://127.0.0.1:1", "null"):
            assert status(address, own + ending, Origin=origin, **headers) == 403
