import re

import pytest
from recipes import CODE_BLOCKS_BY_HEADING, DOCS_DIRECTORY, HEADINGS_REQUIRING_EXTRAS, run_recipe

from symverify.tables.columns import GRADE_TABLE_COLUMNS


@pytest.mark.parametrize(
    "heading", [heading for heading in CODE_BLOCKS_BY_HEADING if heading not in HEADINGS_REQUIRING_EXTRAS]
)
def test_a_recipe_prints_what_the_docs_show(heading, tmp_path):
    run_recipe(heading, tmp_path)


def test_the_docs_list_every_column():
    documented_words = set(re.findall(r"[\w.]+", (DOCS_DIRECTORY / "tables.md").read_text("utf-8")))
    assert {name for names in GRADE_TABLE_COLUMNS.values() for name in names} <= documented_words
