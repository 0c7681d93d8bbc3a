"""How many more replicas fit, and what stops the next."""

from collections.abc import Sequence

from rich.console import RenderableType

from fleetplan.views.terminal.conflict import cause_rows
from fleetplan.views.terminal.widgets import line, listing, more, paragraphs, section
from fleetplan_models.conflict import Cause
from fleetplan_models.explanation import Room
from fleetplan_models.words import counted, listed

_SHOWN = 5


def _case(title: str, causes: Sequence[Cause]) -> RenderableType:
    if not causes:
        return line(title, style="bold")
    return section(title, listing(cause_rows(causes[:_SHOWN])), *more(len(causes) - _SHOWN, "rule"))


def _caveat(now: int, repacked: int, at_most: int | None) -> str:
    if at_most is None:
        return " (the best found; more may fit)"
    if at_most != repacked:
        return f" (the best found; no repacking fits more than {at_most:,})"
    if repacked < now:
        return " (fewer, since what runs now breaks a rule)"
    return ""


def _by_pool(room: Room) -> str:
    shares = listed(f"{count:,} in {pool}" for pool, count in room.by_pool.items())
    return f" ({shares})" if shares else ""


def room_view(room: Room) -> RenderableType:
    """Lay out the room as things stand, and after repacking."""
    head = line((room.workload, "bold"), f" runs {counted(room.running, 'replica')}.")
    if room.now is None or room.repacked is None:
        return paragraphs(head, _case("No rule limits how many more fit.", ()))
    if not room.counted_all:
        return paragraphs(head, _case(f"As things stand: at least {room.now:,} more; counting stopped there", ()))
    moves = f", with {counted(room.moves, 'move')}" if room.moves else ""
    caveat = _caveat(room.now, room.repacked, room.at_most)
    return paragraphs(
        head,
        _case(f"As things stand: {room.now:,} more{_by_pool(room)}", room.binds_now),
        _case(f"After repacking: {room.repacked:,} more{moves}{caveat}", room.binds_repacked),
    )
