import re

from tests.engine.layers.reference import PAGE, page


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m tests.engine.layers.reference"


def test_it_has_each_type_and_its_links_lead_to_headings():
    text = page()
    headings = {title.lower() for title in re.findall(r"^#+ (.*)", text, re.MULTILINE)}
    assert text.count("\n### ") == 61
    assert set(re.findall(r"\]\(#(.*?)\)", text)) <= headings
