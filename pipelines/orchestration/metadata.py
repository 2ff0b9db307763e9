"""What the UI shows of a step: counts, columns and a plot, but never patient rows."""

from typing import Any

import dagster as dg

from pipelines.planning.step import Built, Step
from pipelines.report.drawing import draw
from pipelines.study import Study


def metadata_of(study: Study, step: Step, built: Built, plotted: bool = True) -> dict[str, Any]:
    from pipelines.report.asset_plots import plot_of

    synthetic = study.source.is_synthetic
    metadata: dict[str, Any] = {
        "dagster/row_count" if k == "rows" else k: v for k, v in built.summary.items()
    }
    if built.columns:
        metadata["dagster/column_schema"] = dg.TableSchema.from_name_type_dict(built.columns)
    if plotted and (plot := plot_of(study, step)) and (png := draw(plot, "png")):
        note = "Synthetic data\n\n" if synthetic else ""
        metadata["plot"] = dg.MetadataValue.md(f"{note}![Plot](data:image/png;base64,{png})")
    return metadata | {"synthetic": synthetic}
