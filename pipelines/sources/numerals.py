"""Numbers as people write them: with either decimal mark, grouped thousands or a typographic minus."""

import polars as pl

from pipelines.sources.spelling import DecimalMark

_LEAD = r"[1-9][0-9]{0,2}"
AMBIGUOUS = rf"^[-+]?{_LEAD}[.,][0-9]{{3}}$"
_IN_TEXT = (
    r"(?is)^(?<bound>(?:[<>=\x{2264}\x{2265}]|less than|greater than)(?:[=\s]|or equal to)*)?"
    r"(?<numeral>[-+\x{2212}]?(?:[0-9](?:[.,' \x{2019}]?[0-9])*|[.,][0-9]+)(?:e[-+]?[0-9]+)?)\.?\s*(?<rest>.*)$"
)


def _fits(text: pl.Series, mark: DecimalMark) -> pl.Series:
    group = "," if mark == "." else "."
    whole = rf"(?:[0-9]*|{_LEAD}(?:[{group} '\x{{2019}}][0-9]{{3}})+)"
    return text.str.contains(rf"^[-+]?{whole}(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?$")


def tidy(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.replace(r"^[\x{2212}\x{2013}]", "-")


def split_numeral(text: pl.Series) -> pl.DataFrame:
    """The `bound`, `numeral` and `rest` of text that starts with a number, such as '< 1,350 mg'."""
    parts = tidy(text).str.extract_groups(_IN_TEXT).struct.unnest()
    return parts.with_columns(numeral=tidy(parts["numeral"]))


def marks_shown(text: pl.Series) -> set[DecimalMark]:
    """The decimal marks of the cells that can be read in one way only."""
    text = split_numeral(text).filter(~pl.col("rest").str.contains(r"^[-.,:/]?[0-9]"))["numeral"]
    point, comma = _fits(text, "."), _fits(text, ",")
    shown: dict[DecimalMark, pl.Series] = {".": point & ~comma, ",": comma & ~point}
    return {mark for mark, cells in shown.items() if cells.any()}


def parse_numbers(text: pl.Series, mark: DecimalMark) -> pl.Series:
    """Null for what is no number. `mark` decides only the cells that can be read in both ways."""
    point, comma = _fits(text, "."), _fits(text, ",")
    bare = text.str.replace_all(r"[ '\x{2019}]", "")
    plain = (
        pl.when(comma & ~point if mark == "." else comma)
        .then(bare.str.replace_all(".", "", literal=True).str.replace(",", "."))
        .when(point)
        .then(bare.str.replace_all(",", ""))
        .otherwise(text)
    )
    return pl.select(plain.cast(pl.Float64, strict=False)).to_series()
