import pytest

from pipelines.concepts import load_concepts
from pipelines.errors import PaveError
from tests.mimic_files import HEART_RATE, MimicFiles, query, warehouse_from


def test_there_are_27_variables_of_which_8_are_vital_signs():
    concepts = load_concepts()
    assert (len(concepts), sum(concept.is_vital for concept in concepts)) == (27, 8)


def test_a_users_table_adds_and_replaces_variables(tmp_path):
    table = tmp_path / "mine.csv"
    table.write_text(
        "Variable;Plausible_High;Chart_Items;Lab_Items\ncalcium;20,5;;50893\nheart_rate;100;220045\n"
    )
    files = MimicFiles()
    files.stay().lab(1, 50893, 20.5).lab(2, 50893, 21).chart(3, HEART_RATE, 120)
    warehouse = warehouse_from(files.write(tmp_path / "mimic"), concepts=table)
    assert query(warehouse, "SELECT variable, value FROM events") == [("heart_rate", 80), ("calcium", 20.5)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name\ncalcium", "no column variable"),
        ("variable,lab_item\ncalcium,1", "Did you mean 'lab_items'"),
        ("variable,lab_items\ncalcium,one", "data row 1, column lab_items"),
        ("variable,lab_items\ncalcium,1,2", "more fields than the header"),
        ("variable,lab_items\npulse,211", "211 is listed for heart_rate and again for pulse"),
        ("variable,normal_low,normal_high\ncalcium,9,8", "9 is above the upper limit 8"),
        ("variable\ncalcium\ncalcium", "defines calcium twice"),
        ("variable\n../calcium", "column variable"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, text, cause):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(PaveError, match=f"mine.csv.*{cause}"):
        load_concepts(tmp_path / "mine.csv")
