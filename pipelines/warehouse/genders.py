"""Codes of gender that do not say which gender they stand for."""

from duckdb import DuckDBPyConnection

UNDERSTOOD = (
    "F",
    "M",
    "O",
    "U",
    "X",
    "D",
    "OTHER",
    "UNKNOWN",
    "DIVERS",
    "DIVERSE",
    "NONBINARY",
    "NON-BINARY",
)
COMMON_SHARE = 0.1


def is_strange(code: str) -> bool:
    return code not in UNDERSTOOD


def strange_genders(connection: DuckDBPyConnection) -> list[str]:
    """Numbers, and words that many stays have. A rare word is one patient's own answer."""
    counts = connection.sql(
        "SELECT gender, count(*) FROM stays WHERE gender NOTNULL GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    stays = sum(count for _, count in counts)
    return [
        code
        for code, count in counts
        if is_strange(code) and (code[0].isdigit() or count >= COMMON_SHARE * stays)
    ]
