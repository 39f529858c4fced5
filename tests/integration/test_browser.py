"""The HTML report in a real browser. Needs the `integration` extra, and Chromium on the PATH."""

import shutil

import pytest

import symverify as sv
from symverify.render.html import iter_html_page

STEPS = [
    r"We need $\frac{53}{2} = 3x + \frac{11}{2}$.",
    r"So $3x = 32$, $\text{<img src=x onerror=alert(1)>}$. <script>alert(2)</script>",
    r"\begin{align*} x &= \frac{32}{3} \\ &\approx 10.67 \end{align*}",
]


def test_the_report_renders_without_scripts_or_requests(tmp_path):
    playwright_api = pytest.importorskip("playwright.sync_api")
    if not (chromium_path := shutil.which("chromium")):
        pytest.skip("Chromium is not on the PATH")
    report = sv.verify(STEPS)
    path = tmp_path / "report.html"
    path.write_text("".join(iter_html_page([("", report)])), "utf-8")
    with playwright_api.sync_playwright() as playwright:
        browser_page = playwright.chromium.launch(executable_path=chromium_path, args=["--disable-quic"]).new_page()
        requests = []
        browser_page.on("request", lambda request: requests.append(request.url))
        browser_page.goto(path.as_uri())
        assert requests == [path.as_uri()]
        border_colours = browser_page.eval_on_selector_all(
            "section", "all => all.map(s => getComputedStyle(s).borderLeftColor)"
        )
        assert len(set(border_colours)) == 3
        assert browser_page.locator("section.invalid mark math").count() == 1
        assert "Rests on step 1." in browser_page.inner_text("section.invalid")
        numerator_box, denominator_box = (
            element.bounding_box() for element in browser_page.locator("mfrac").first.locator("> *").all()
        )
        assert numerator_box["y"] + numerator_box["height"] <= denominator_box["y"]

        browser_page.set_content(report._repr_html_())  # as in a notebook, where no policy blocks scripts
        assert browser_page.locator("script, img").count() == 0
        assert "<script>" in browser_page.inner_text("article")
