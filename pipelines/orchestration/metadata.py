"""What the UI shows of a step: counts, columns and a plot, but never patient rows."""

from base64 import b64encode
from typing import Any

import dagster as dg

from pipelines.planning.step import Built


def metadata_of(built: Built, synthetic: bool) -> dict[str, Any]:
    metadata: dict[str, Any] = {
        "dagster/row_count" if k == "rows" else k: v for k, v in built.summary.items()
    }
    if built.columns:
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(built.columns)
    if built.plot:
        import vl_convert

        png = vl_convert.vegalite_to_png(built.plot, allowed_base_urls=[])
        note = "Synthetic data\n\n" if synthetic else ""
        metadata["plot"] = dg.MetadataValue.md(
            f"{note}![Plot](data:image/png;base64,{b64encode(png).decode()})"
        )
    return metadata | {"synthetic": synthetic}
