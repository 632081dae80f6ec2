"""The report of all three tasks on a phone, by keyboard alone, and under axe-core's checks."""

import os
from pathlib import Path

import pytest
from pages import opened, text_of, unfold
from studies import require

FOCUSED = """() => {
  const element = document.activeElement, box = element.getBoundingClientRect(), style = getComputedStyle(element);
  element.dataset.reached = "";
  return element === document.body ? null : {
    name: element.ariaLabel || element.textContent.trim() || element.getAttribute("aria-labelledby"),
    isClosed: element.tagName === "SUMMARY" && !element.parentNode.open,
    isMarked: style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2,
    isInSight: box.right > 0 && box.left < innerWidth && box.bottom > 0 && box.top < innerHeight,
  };
}"""
UNREACHED = """[...document.querySelectorAll("main :is(a, button, summary, [tabindex]), nav a")]
  .filter(element => !("reached" in element.dataset) && !element.matches("[data-cell]")).map(each => each.outerHTML)"""
UNSCROLLABLE = """[...document.querySelectorAll("main *")].filter(element => element.tabIndex < 0
  && /auto|scroll/.test(getComputedStyle(element).overflow)
  && (element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight)).length"""


def test_each_task_shows_what_is_its_own(browser, three_tasks_original):
    with opened(browser, three_tasks_original) as page:
        unfold(page)
        verdicts, models, trust = (text_of(page, part) for part in ("#results", "#models", "#trust"))
        assert "mean average precision is" in verdicts and "mean absolute error is" in verdicts and "R²" in verdicts
        for words in ("Confusion matrix", "By label", "confused, or occur together", "The residuals of quick"):
            assert words in models
        assert page.locator(".mistakes").count() == 6 and "Each prediction has a 90% interval" in trust
        assert trust.count("External sets") == trust.count("By site") == 3


@pytest.mark.parametrize("width", [390, 1280])
def test_axe_finds_nothing_serious(browser, three_tasks_original, width):
    require(axe := os.environ.get("AXE_CORE"), "AXE_CORE does not name axe-core's axe.min.js")
    with opened(browser, three_tasks_original, width) as page:
        unfold(page)
        page.evaluate(Path(axe).read_text("utf-8"))
        for _ in ("the page", "a cell's images"):
            found = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")
            serious = [each for each in found["violations"] if each["impact"] in ("serious", "critical")]
            assert found["passes"] and not [(each["id"], each["nodes"][0]["html"][:200]) for each in serious]
            page.locator("[data-cell]").first.press("Enter")


def test_every_control_is_reached_seen_and_used_by_keyboard_on_a_phone(browser, three_tasks_original):
    with opened(browser, three_tasks_original, 390) as page:
        page.keyboard.press("Tab")
        while focused := page.evaluate(FOCUSED):
            assert focused["name"] and focused["isMarked"] and focused["isInSight"], focused
            if focused["isClosed"]:
                page.keyboard.press("Enter")
            page.keyboard.press("Tab")
        assert not page.evaluate(UNREACHED) and not page.evaluate(UNSCROLLABLE)

        cells = page.locator(".matrix").first.locator("button")
        cells.first.focus()
        for cell in cells.all()[1:]:
            page.keyboard.press("ArrowRight")
            assert cell.evaluate("cell => cell === document.activeElement")
        page.keyboard.press("Enter")
        assert page.locator("dialog img").count()
        page.keyboard.press("Escape")
        assert cells.last.evaluate("cell => cell === document.activeElement")

        for kind, start in (("PDF", b"%PDF"), ("SVG", b"<?xml"), ("LaTeX", b"% Images"), ("CSV", b"Label,")):
            with page.expect_download() as download:
                page.get_by_role("button", name=f"Save {kind}: single-label/quick confusion matrix").press("Enter")
            [file] = three_tasks_original.path.glob(f"results/*/{download.value.suggested_filename}")
            assert download.value.path().read_bytes() == file.read_bytes() and file.read_bytes().startswith(start)
        page.get_by_role("button", name="Copy: the command").press("Enter")
        assert page.evaluate("getSelection().toString()").strip() == "sabal run"
