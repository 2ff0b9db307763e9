"""The base of every table in pave.toml."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from pipelines.errors import unknown


def refuse_unknown_keys(values: Any, known: Collection[str]) -> Any:
    for key in values if isinstance(values, dict) else ():
        if key not in known:
            raise ValueError(unknown("setting", key, known))
    return values


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, values: Any) -> Any:
        return refuse_unknown_keys(values, cls.model_fields)
