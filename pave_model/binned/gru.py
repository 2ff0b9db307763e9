"""The GRU baseline."""

from torch import nn

from pave_model.binned.recurrent import Recurrent


class Gru(Recurrent):
    LAYER = nn.GRU


MODEL = Gru
