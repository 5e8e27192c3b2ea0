"""What a fairness method may do to a net's training, beyond weighting the rows."""

from fedfair.evaluation.snapshot import Snapshot
from fedfair.fairness.method import Method
from fedfair.federation.questions import Sums
from fedfair.models.nets.local import Pressure, Standing


class NetMethod(Method):
    def pace(self) -> float:
        """By how much to shorten the next round's step."""
        return 1.0

    def pressure(self) -> Pressure | None:
        """What to add to the loss in the next round."""
        return None

    def standing(self) -> Standing | None:
        """How sites weigh themselves in the next round."""
        return None

    def hear(self, total: Sums) -> None:
        """Learn from the sums that `standing` added to the round's total."""


def threshold_log_odds(snapshot: Snapshot, fpr: float) -> float:
    """Where flags begin."""
    return float(snapshot.log_odds[min(snapshot.curve.cut(fpr), len(snapshot.log_odds) - 1)])
