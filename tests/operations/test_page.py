import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.service import ADMIN_KEY

SHOWN = r"[red]<img src=x>:smile:\u{1b}[2J\u{a}伯&#?"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, busy):
    """Whatever a test does, the page only reads, only from its own host, with no key in a URL."""
    requests, problems = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append((request.method, request.url)))
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text))
        yield page
    assert [problem for problem in problems if "status of 4" not in problem] == []
    for method, url in requests:
        assert (method, url.startswith(f"{busy.url}/"), ADMIN_KEY in url) == ("GET", True, False)


def test_nothing_shows_without_the_key(page, busy):
    page.goto(f"{busy.url}/ui")
    page.get_by_label("Admin key").fill("wröng伯")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("with the admin key")
    assert "news/top" not in page.content()
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="news/top")).to_be_visible()
    page.reload()
    expect(page.get_by_role("heading", name="news/top")).to_be_visible()
    page.get_by_role("button", name="Forget the key").click()
    expect(page.get_by_label("Admin key")).to_be_visible()
    assert "news/top" not in page.content()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_placement_shows_its_curve_with_uncertainty_and_its_bids(page, busy):
    page.goto(f"{busy.url}/ui#key={ADMIN_KEY}&placement=news/top")
    curve = page.get_by_role("img", name="Win rate")
    expect(curve.locator("polygon, polyline, circle")).to_have_count(3)
    assert ADMIN_KEY not in page.url
    assert page.get_by_role("img", name="Bid for each value").locator("polyline").bounding_box()
    page.get_by_label("Value", exact=True).fill("2.5")
    page.keyboard.press("Enter")
    expect(curve).to_contain_text("for a value of 2.5")
    bid = busy.placement("news/top", value=2.5)["bid"]
    expect(page.locator("#placement")).to_contain_text(f"bid {bid:.4g}")


@pytest.mark.parametrize("value", [1e-9, 1e12])
def test_charts_are_drawn_at_any_scale(page, busy, value):
    page.goto(f"{busy.url}/ui#key={ADMIN_KEY}&placement=new&value={value:.9f}")
    expect(page.locator("#placement svg")).to_have_count(2)
    assert "NaN" not in page.content()


def test_a_placement_is_found_and_its_name_stays_text(page, busy):
    page.goto(f"{busy.url}/ui#key={ADMIN_KEY}")
    page.get_by_role("searchbox").fill("<IMG")
    page.keyboard.press("Enter")
    expect(page.locator("#found a")).to_have_text([SHOWN])
    page.locator("#found a").click()
    expect(page.locator("#placement h2")).to_have_text(SHOWN)
    expect(page.locator("#placement")).to_contain_text("200 bids")
    assert page.locator("img").count() == 0


def test_the_report_shows_each_test(page, busy):
    page.goto(f"{busy.url}/ui#key={ADMIN_KEY}")
    tested = busy.admin("GET", "/report")["groups"][1]
    change = tested["against_control"]["cpm"]["change"]
    report = page.locator("#report")
    expect(report).to_contain_text("{estimate:+.1%} {low:+.1%} to {high:+.1%}".format(**change))
    expect(page.get_by_role("img", name="Shadow mode, by hour").locator("polyline")).to_have_count(
        3
    )
    page.get_by_role("combobox").select_option(index=1)
    expect(report).to_contain_text(f"{SHOWN}: ended")


def test_the_policy_allows_no_other_source(busy):
    policy = busy.http.get("/ui").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'")
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert sources == {"'none'", "'self'", "'script'"}
    assert busy.http.get("/ui/..%2Fpage.py").status_code == 404
