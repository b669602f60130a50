"""The review page. Most tests drive it in Chromium, and skip where there is none."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from sklearn_sglove import RecordLinker
from sklearn_sglove._cli import main
from sklearn_sglove.linking._records._report import _page

from ...records import people

ROWS, IDS = people(70)
HOSTILE = [
    "</script><script>window.hacked = 1</script><!--",
    '<img src="x.png" onerror="window.hacked = 1">',
    '=HYPERLINK("x","y"), {data} \\u003c',
    "שלום עולם \u202e abc",
]
TABLE = pd.DataFrame(ROWS + [{"name": cell, "town": "ely"} for cell in HOSTILE for _ in range(2)])
TABLE = TABLE.rename(columns={"phone": "<b>phone</b>"})
TABLE.loc[len(ROWS) + 1 :: 2, "street"] = "1 jay mews"


def data_of(report):
    return json.loads(re.search('<script id="data".*?>(.*?)</script>', report.html)[1])


@pytest.fixture(scope="module")
def model():
    return RecordLinker().fit(TABLE)


def test_the_least_certain_clusters_come_first_and_a_large_table_shows_a_part(model, monkeypatch):
    data = data_of(model.report())
    assert data["summary"]["nClusters"] == len(data["clusters"]) == len(set(model.labels_))
    assert sum(size["count"] for size in data["summary"]["sizes"]) == len(data["clusters"])
    rows = [[data["rows"][k]["number"] for k in cluster["rows"]] for cluster in data["clusters"]]
    assert all(len(set(model.labels_[each])) == 1 for each in rows)
    assert (np.diff([model.confidence_[each].min() for each in rows]) > -2e-3).all()
    assert [row["cells"] for row in data["rows"]] == [
        TABLE.fillna("").iloc[row["number"]].tolist() for row in data["rows"]
    ]
    asked = [
        [data["rows"][k]["number"] for k in data["pairs"][q]["rows"]] for q in data["questions"]
    ]
    assert np.sort(asked).tolist() == model.questions(len(asked)).tolist()

    monkeypatch.setattr(_page, "_MOST_ROWS", 10)
    part = data_of(model.report())
    assert 10 <= sum(cluster["size"] for cluster in part["clusters"]) < 15
    assert part["summary"] == data["summary"]


@pytest.mark.parametrize("X", [["a"], ["", ""], np.eye(3, dtype=np.float32) * 0.1])
def test_any_table_has_a_report_also_after_a_save(X, tmp_path):
    RecordLinker().fit(X).partial_fit(X).save(tmp_path / "m")
    data = data_of(RecordLinker.load(tmp_path / "m").report())
    assert data["summary"]["nRows"] == len(data["rows"]) == 2 * len(X)
    assert {cell for row in data["rows"] for cell in row["cells"]} <= {"a", "", "0", "0.1"}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    if not (path := next(found, None)):
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser, model, tmp_path):
    """Open the report, and see that it neither fails nor fetches anything."""
    model.report(tmp_path / "review.html")
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request))
    page.goto((tmp_path / "review.html").as_uri())
    yield page
    page.close()
    assert faults == []


def test_searching_and_paging(page, model):
    assert f"{len(TABLE)}\nrows" in page.inner_text("#figures")
    assert "<b>phone</b>" in page.inner_text("#columns")
    page.click("text=Clusters")
    titles = page.locator("article > h2 > bdi").all_inner_texts()
    while page.is_enabled("#next"):
        page.click("#next")
        titles += page.locator("article > h2 > bdi").all_inner_texts()
    assert sorted(map(int, titles)) == sorted(set(model.labels_))
    assert page.inner_text("#page") == "Page 4 of 4"

    row = next(k for k, row in enumerate(ROWS) if all(row.values()) and IDS[k] % 4 == 3)
    page.fill("#search", f"{ROWS[row]['born']} {ROWS[row]['town'].upper()}")
    assert page.locator("article > h2 > bdi").all_inner_texts() == [str(model.labels_[row])]
    assert 0 < page.locator("article mark").count() < 12
    page.locator("text=Why").first.click()
    lines = page.locator(".detail tr").all_inner_texts()
    assert [line.split("\t")[0] for line in lines[1:6]] == list(TABLE)


def test_a_cell_stays_text(page):
    page.click("text=Clusters")
    for cell in HOSTILE:
        page.fill("#search", cell)
        assert cell in page.locator("article bdi").all_text_contents()
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_answers_survive_a_reload_and_link_obeys_the_saved_file(page, tmp_path, monkeypatch):
    page.click("text=Questions")
    for key in "ynu":
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#progress") == "4 of 40, 3 answered"
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#question [aria-pressed=true]") == "Unsure"
    page.click("text=Clusters")
    for cell in HOSTILE:
        page.fill("#search", cell)
        page.locator("text=Why").first.click()
        page.locator("text=Different").first.click()
    with page.expect_download() as download:
        page.click("#save")
    monkeypatch.chdir(tmp_path)
    download.value.save_as("answers.csv")

    answers = pd.read_csv("answers.csv").query("same != 'unsure'")
    assert f"'{HOSTILE[2]}" in set(answers["left name"])
    TABLE.to_csv("table.csv", index=False)
    assert main(["link", "table.csv", "--pairs", "answers.csv", "-q", "-o", "out.csv"]) == 0
    labels = pd.read_csv("out.csv")["cluster"].to_numpy()
    assert len(answers) >= 4
    assert list(labels[answers["left"]] == labels[answers["right"]]) == list(
        answers["same"] == "yes"
    )

    # The next report starts with these answers, so that saving it loses none.
    assert main(["link", "table.csv", "--pairs", "answers.csv", "--report", "next.html"]) == 0
    page.goto((tmp_path / "next.html").as_uri())
    assert page.inner_text("#save") == f"Save {len(answers)} answers"


@pytest.mark.parametrize("tab", ["Summary", "Clusters", "Questions"])
def test_nothing_is_wider_than_a_phone(page, tab):
    page.set_viewport_size({"width": 360, "height": 700})
    page.click(f"nav >> text={tab}")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_it_works_in_a_notebooks_frame(page, model, tmp_path):
    (tmp_path / "notebook.html").write_text(model.report()._repr_html_(), "utf-8-sig")
    page.goto((tmp_path / "notebook.html").as_uri())
    frame = page.frame_locator("iframe")
    frame.locator("text=Questions").click()
    page.keyboard.press("y")
    assert frame.locator("#save").inner_text() == "Save 1 answer"
