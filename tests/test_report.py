"""The report, in a real browser."""

from contextlib import contextmanager

import pytest
from studies import pack, read_csv, task_for

from sabal.evaluation.run import evaluate
from sabal.report.run import report
from sabal.signals import Requests
from sabal.training.run import train

AWKWARD = ("<script>alert(1)</script>", "=1+1", "$(x)", "{a}", "a$b$", '"><img src=x>', "{{ 7*7 }}")


@contextmanager
def opened(browser, path, width=1280):
    page = browser.new_page(viewport={"width": width, "height": 900})
    trouble = []
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda happening: trouble.append(happening))
    page.goto(path.as_uri())
    yield page
    assert not trouble
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()


@pytest.mark.parametrize("width", [1280, 380])
def test_report_shows_the_study_and_needs_no_network(browser, finished_original, width):
    plain = finished_original.summary()[0]
    with opened(browser, finished_original.path / "results/report.html", width) as page:
        assert f"{float(plain['test_accuracy']):.2%}" in page.locator("#results tbody tr").first.inner_text()
        assert page.locator(".samples img").count() == 24
        model = page.locator("#model-1")
        assert model.locator(".curve").count() == 2 and model.locator(".bars").count() == 6
        assert "Linear\t128\t100,480" in model.inner_text()
        assert sum(map(int, model.locator(".matrix .right").all_inner_texts())) == round(
            600 * float(plain["test_accuracy"])
        )
        assert plain["weights_sha256"][:16] in page.locator("#provenance").inner_text()


@pytest.mark.parametrize("classes", [AWKWARD, tuple(f"class {n} {'long ' * 12}name" for n in range(60))])
def test_users_text_stays_text(browser, tmp_path, classes):
    data = pack(tmp_path, classes=classes, count=5 * len(classes))
    task = task_for(tmp_path / "run", data, "mlp", epochs=1)
    train(task, 1, Requests())
    evaluate(task, 1)
    run = {"name": "d/e/seed-0", "dataset": "d", "experiment": "e", "recipe": "mlp", "seed": 0, "folder": task["run"]}
    plan = {"config": AWKWARD[0], "code": "code", "evaluation": task["key"], "failures": list(AWKWARD), "runs": [run]}
    plan["collections"] = {}
    report({"folder": tmp_path, "plan": plan | {"datasets": {"d": task["data"]}}}, 1)
    with opened(browser, tmp_path / "report.html") as page:
        assert tuple(page.locator("#data tbody th").all_inner_texts()) == classes
        assert tuple(page.locator("#failures pre").all_inner_texts()) == AWKWARD
        assert page.locator("script").count() == 0
    assert not any(cell.startswith("=") for row in read_csv(tmp_path / "run/predictions.csv") for cell in row.values())
