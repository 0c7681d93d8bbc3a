"""What a spread or a limit asks, in the few words that verdicts, conflicts and blocked rollouts share."""

from fleetplan.problem.primitives import Limit, PoolLimit, TopologySpread
from fleetplan.problem.supply import SupplyLimit
from fleetplan_models.quantities import show_amount
from fleetplan_models.words import counted


def spread_terms(rule: TopologySpread) -> str:
    """Say what a spread asks, as in "max_skew 1, min_domains 3"."""
    terms = {
        "max_skew": rule.max_skew,
        "max_per_domain": rule.max_per_domain,
        "min_domains": rule.min_domains or None,
        "max_skew_at_start": rule.max_skew_at_start,
    }
    return ", ".join(f"{name} {value}" for name, value in terms.items() if value is not None)


def limit_terms(rule: Limit) -> str:
    """Say what a limit allows, as in "at most 2 replicas of web"."""
    if rule.resource:
        return f"at most {show_amount(rule.resource, rule.ceiling)} {rule.what}"
    if not rule.ceiling:
        return f"no {rule.what}"
    what = rule.plural if rule.plural and rule.ceiling > 1 else rule.what
    return f"at most {rule.ceiling:,} {what}"


def supply_terms(limit: SupplyLimit) -> str:
    """Say what a limit on purchases or on a pool allows."""
    if isinstance(limit, PoolLimit):
        most = show_amount(limit.resource, limit.ceiling) if limit.resource else counted(limit.ceiling, "machine")
        return f"the pool {limit.pool} may have at most {most}"
    kind = f"of type {limit.source.key} " if limit.source.section == "instance_types" else ""
    most = f"at most {counted(limit.ceiling, 'machine')}" if limit.ceiling else "no machine"
    return f"{most} {kind}may be bought"
