"""A study's report in a real browser."""

from contextlib import contextmanager

LOAD_ALL_IMAGES = """Promise.all([...document.images].map(image => Object.assign(image, {loading: "eager"}).decode()))
    .then(all => all.length)"""


@contextmanager
def opened(browser, study, width=1280):
    address = (study.path / "results/report.html").as_uri()
    page = browser.new_page(viewport={"width": width, "height": 900})
    trouble = []
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: trouble.append(happening))
    page.goto(address)
    yield page
    unfold(page)
    assert not trouble
    assert page.evaluate(LOAD_ALL_IMAGES)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")


def saved(page, name):
    with page.expect_download() as download:
        page.get_by_role("button", name=name).click()
    return download.value.path().read_text("utf-8-sig")


def text_of(page, selector):
    return " ".join(page.locator(selector).inner_text().split())
