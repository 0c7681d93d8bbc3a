"""Changes to a ledger that can be taken back."""

from typing import Self

from fleetplan.problem.holdings import Journal
from fleetplan.problem.ledger import Ledger


class Transaction:
    """A block whose changes to a ledger are rolled back at its end, unless it commits.

    That covers replicas, machines switched on or off, purchases, and the `placed` list of a first fit. Transactions
    nest: what an inner one commits, an outer one still rolls back. An exception always rolls back.

    Args:
        ledger: The ledger to watch.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._committed = False
        self._journal: Journal = []

    def __enter__(self) -> Self:
        self._enclosing = self._ledger.journal
        self._ledger.journal = self._journal
        return self

    def commit(self) -> None:
        """Keep the block's changes."""
        self._committed = True

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised or not self._committed:
            # Undoing is itself a change, and must not be recorded.
            self._ledger.journal = None
            for undo, arguments in reversed(self._journal):
                undo(*arguments)
        elif self._enclosing is not None:
            self._enclosing += self._journal
        self._ledger.journal = self._enclosing
