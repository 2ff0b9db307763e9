"""The paper's first ablation: PAVE without the time term of equation 5."""

from collections.abc import Mapping
from typing import Any

from pave_model.encoding import Encoding
from pave_model.pave.model import Pave
from pave_model.pave.network import PaveNetwork


class PaveNoTime(Pave):
    @classmethod
    def build(cls, encoding: Encoding, shape: Mapping[str, Any], outputs: int) -> PaveNetwork:
        return PaveNetwork(len(encoding.measured), len(encoding.boolean), shape["width"], uses_time=False)


MODEL = PaveNoTime
