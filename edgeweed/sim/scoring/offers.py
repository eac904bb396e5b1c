"""The targets that a run has given its point tools, as their owner's program would keep them."""

from edgeweed.control.records import Entry, StepRecord
from edgeweed.core.targets import Target


class OfferLog:
    """A listener of a run."""

    def __init__(self) -> None:
        self._offers: list[Target] = []

    def __call__(self, entry: Entry) -> None:
        if not isinstance(entry, StepRecord):
            return
        if entry.orders.cancel:
            self._offers = [offer for offer in self._offers if offer.arrives_host_s <= entry.host_s]
        self._offers += entry.orders.targets

    def carried_out(self, tool: str, until_s: float) -> list[Target]:
        return [offer for offer in self._offers if offer.tool == tool and offer.arrives_host_s <= until_s]
