"""What came of a launch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pipelines.planning.step import Step
from pipelines.progress import console


@dataclass
class Outcome:
    steps: list[Step]
    """Every step that was asked for."""
    built: list[Step] = field(default_factory=list)
    failures: dict[Step, str] = field(default_factory=dict)
    """The steps that failed or were refused, but not those that only wait on them."""

    def add_built(self, steps: Sequence[Step], seconds: float) -> None:
        """Record and announce steps of one partition."""
        if steps:
            self.built += steps
            names = " and ".join(step.asset for step in steps)
            console.print(" ".join(("Built", names, *steps[0].partition, f"in {seconds:.1f} s")))
