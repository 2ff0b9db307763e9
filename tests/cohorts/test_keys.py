import pytest

from pipelines.cohorts.keys import CohortKey
from pipelines.errors import PaveError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("mortality-10h", ("matched", "mortality", 10, None, 48)),
        ("sepsis2-6h-obs24h", ("matched", "sepsis2", 6, None, 24)),
        ("hospital_mortality-at48h", ("landmark", "hospital_mortality", 48, None, 48)),
        ("sepsis2-at12h-within24h-obs6h", ("landmark", "sepsis2", 12, 24, 6)),
        ("heart_rate-next1h", ("forecast", "heart_rate", 1, None, 48)),
    ],
)
def test_a_key_gives_its_task_and_windows(text, expected):
    key = CohortKey.parse(text)
    assert (key.sampler, key.task, key.hours, key.horizon, key.observed) == expected


@pytest.mark.parametrize(
    "text",
    ["", "../junk", "mortality-0h", "mortality-010h", "Mortality-10h", "mortality-10", "mortality-10h\n",
     "mortality-10h-obs0h", "mortality-10h/..", "mortality--4h", "mortality-10h|pave"],
)  # fmt: skip
def test_a_malformed_key_is_refused(text):
    with pytest.raises(PaveError, match="not a cohort key"):
        CohortKey.parse(text)
