"""A maintenance schedule for people, round by round."""

from rich.console import RenderableType

from fleetplan.views.terminal.waves import wave_lines
from fleetplan.views.terminal.widgets import first, line, listing, more, paragraphs, section
from fleetplan_models.maintenance import Maintenance, Round
from fleetplan_models.words import counted, listed

_ROUNDS_SHOWN = 30
_NAMES_SHOWN = 12


def _round(position: int, each: Round, full: bool) -> RenderableType:
    body: list[RenderableType] = []
    names = listed(each.machines, len(each.machines) if full else _NAMES_SHOWN)
    if each.replaced_by:
        pairs = (f"{old} by {new}" for old, new in zip(each.machines, each.replaced_by, strict=True))
        body.append(line(("Replace: ", "bold"), listed(pairs, len(each.machines) if full else _NAMES_SHOWN)))
        body += wave_lines(each.waves, full)
    elif each.waves:
        body += [line(f"First move {counted(each.moves, 'replica')}:"), *wave_lines(each.waves, full)]
    if not each.replaced_by:
        body.append(line(("Take down: ", "bold"), names))
    if each.down:
        down = (f"{count} of {name}" for name, count in each.down.items())
        body.append(line(("Down meanwhile: ", "yellow"), listed(down, len(each.down) if full else _NAMES_SHOWN)))
    return section(f"Round {position}: {counted(len(each.machines), 'machine')}", *body)


def _verdict(found: Maintenance) -> RenderableType:
    if found.status == "unknown":
        return line(("No schedule (unknown): ", "bold red"), "time ran out. Try a longer --time-limit.")
    machines = sum(len(each.machines) for each in found.rounds)
    moves = sum(each.moves for each in found.rounds)
    summary = f"{counted(machines, 'machine')} in {counted(len(found.rounds), 'round')}, with {counted(moves, 'move')}."
    skipped = f" Skipped: {listed(found.skipped, _NAMES_SHOWN)}." if found.skipped else ""
    capped = f"With --max-down {found.max_down}"
    match found.status:
        case "optimal":
            return line(("Optimal: ", "bold green"), summary, f" {capped}, no schedule has fewer rounds.")
        case "feasible":
            return line(
                ("Feasible: ", "bold yellow"), summary, f" {capped}, no schedule has fewer than {found.fewest_rounds}."
            )
        case "partial":
            return line(("PARTIAL: ", "bold red"), summary, skipped)
    return line(("No schedule (blocked): ", "bold red"), "no machine can have a round.")


def maintenance_view(found: Maintenance, *, full: bool = False) -> RenderableType:
    """Lay out the rounds, what is in their way, and the verdict."""
    shown = first(found.rounds, _ROUNDS_SHOWN, full)
    causes = [((cause.rule, "bold red"), cause.message) for cause in found.conflict]
    standing = [((cause.rule, "yellow"), cause.message) for cause in first(found.standing, _ROUNDS_SHOWN, full)]
    return paragraphs(
        *(_round(position, each, full) for position, each in enumerate(shown, start=1)),
        *more(len(found.rounds) - len(shown), "round"),
        section("Afterwards, move back", *wave_lines(found.restore, full)) if found.restore else None,
        section("Broken before, and not mended", listing(standing), *more(len(found.standing) - len(standing), "fault"))
        if standing
        else None,
        section("What is in the way", listing(causes)) if causes else None,
        _verdict(found),
    )
