"""The LSTM baseline."""

from torch import nn

from pave_model.binned.recurrent import Recurrent


class Lstm(Recurrent):
    LAYER = nn.LSTM


MODEL = Lstm
