"""The vocabulary and scaling that turn events into a network's inputs."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from pave_model.data import GENDERS, Dataset

AGE_GROUPS = 11  # the decades up to "90 and over", then unknown
DEMOGRAPHIC_GROUPS = AGE_GROUPS + len(GENDERS) + 1
DEMOGRAPHIC_FEATURES = 2 + len(GENDERS)
MOST_DEVIATIONS = 6  # a wilder value counts as this, so that one typing error cannot swamp a model


@dataclass(frozen=True)
class Encoding:
    """Fitted on training folds only. Tokens number the measured variables, then the Boolean ones."""

    measured: list[str]
    boolean: list[str]
    minimum: list[float]
    maximum: list[float]
    window_hours: float

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        names = np.array(train.variables, dtype=object)
        has_value = ~np.isnan(train.value)
        minimum, maximum = np.full(len(names), np.inf), np.full(len(names), -np.inf)
        variable, value = train.variable[has_value], train.value[has_value]
        np.minimum.at(minimum, variable, value)
        np.maximum.at(maximum, variable, value)
        measured = np.isfinite(minimum)
        return cls(
            measured=names[measured].tolist(),
            boolean=names[np.unique(train.variable[~has_value])].tolist(),
            minimum=minimum[measured].tolist(),
            maximum=maximum[measured].tolist(),
            window_hours=train.window_hours,
        )

    def by_variable(self, per_token: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Sums the last axis by name, since one variable can be both measured and Boolean."""
        names, owner = np.unique(self.measured + self.boolean, return_inverse=True)
        total = np.zeros((*per_token.shape[:-1], len(names)))
        total[..., owner[: len(self.measured)]] = per_token[..., : len(self.measured)]
        total[..., owner[len(self.measured) :]] += per_token[..., len(self.measured) :]
        return names.tolist(), total

    def tokens(self, data: Dataset) -> np.ndarray:
        """Each event's token, or -1 for a kind of event that training never saw."""
        measured = {name: token for token, name in enumerate(self.measured)}
        boolean = {name: token for token, name in enumerate(self.boolean, len(measured))}
        table = [kind.get(name, -1) for name in data.variables for kind in (measured, boolean)]
        return np.array(table, dtype=np.int32)[2 * data.variable + np.isnan(data.value)]

    def known(self, data: Dataset) -> Dataset:
        """`data` without the events that have no token."""
        return data.keep_events(self.tokens(data) >= 0)

    def values(self, data: Dataset, tokens: np.ndarray) -> np.ndarray:
        """Values scaled to [0, 1] by the training range; 0 for a Boolean event."""
        unused = np.zeros(len(self.boolean))
        low = np.concatenate([self.minimum, unused])
        span = np.concatenate([self.maximum, unused]) - low
        scaled = (data.value - low[tokens]) / np.where(span > 0, span, np.inf)[tokens]
        return np.fmin(np.fmax(scaled, 0), 1)

    def times(self, data: Dataset) -> np.ndarray:
        """Time back from each sample's last event, as a share of the observation window."""
        return np.minimum(data.hours_back / self.window_hours, 1)


@dataclass(frozen=True)
class StandardEncoding(Encoding):
    """Scales each value by its variable's mean and standard deviation."""

    mean: list[float]
    deviation: list[float]

    @classmethod
    def fit(cls, train: Dataset) -> Self:
        ranges = Encoding.fit(train)
        has_value = ~np.isnan(train.value)
        tokens, value = ranges.tokens(train)[has_value], train.value[has_value]
        count = np.bincount(tokens)
        mean = np.bincount(tokens, value) / count
        deviation = np.sqrt(np.bincount(tokens, np.square(value - mean[tokens])) / count)
        deviation[np.equal(ranges.minimum, ranges.maximum)] = 1
        return cls(**asdict(ranges), mean=mean.tolist(), deviation=deviation.tolist())

    def values(self, data: Dataset, tokens: np.ndarray) -> np.ndarray:
        """Standard scores; 0 for a Boolean event."""
        mean, deviation = (
            np.append(each, np.ones(len(self.boolean))) for each in (self.mean, self.deviation)
        )
        scores = np.clip((data.value - mean[tokens]) / deviation[tokens], -MOST_DEVIATIONS, MOST_DEVIATIONS)
        return np.nan_to_num(scores)


def demographic_groups(data: Dataset) -> np.ndarray:
    """Each sample's age group and gender, as two indices below DEMOGRAPHIC_GROUPS."""
    decade = np.clip(data.age // 10, 0, AGE_GROUPS - 2)
    age_group = np.nan_to_num(decade, nan=AGE_GROUPS - 1).astype(np.int64)
    return np.stack([age_group, AGE_GROUPS + data.gender], axis=1)


def demographic_features(data: Dataset) -> np.ndarray:
    """[samples, DEMOGRAPHIC_FEATURES]: age as a number near 0, whether it is unknown, and each gender."""
    age = np.nan_to_num((data.age - 60) / 20)
    genders = [data.gender == code for code in range(len(GENDERS))]
    return np.stack([age, np.isnan(data.age), *genders], axis=1).astype(np.float32)
