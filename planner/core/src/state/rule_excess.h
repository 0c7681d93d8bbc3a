// How far each kind of rule is broken, in replicas.
#pragma once

#include <algorithm>

#include "common/types.h"
#include "model/rule_set.h"
#include "state/tally_counts.h"

namespace fleetplan {

// The excess in one bucket of a rule that is a sum over them.
inline Amount bucket_excess(const Rule& rule, const TallyCounts& counts, Index bucket) {
    if (bucket == kNone) {
        return 0;
    }
    if (rule.kind == RuleKind::kCrowding) {
        return counts.count(rule.other, bucket) > rule.ceiling ? counts.count(rule.tally, bucket) : 0;
    }
    Amount above = counts.count(rule.tally, bucket) - rule.ceiling;
    if (above <= 0) {
        return 0;
    }
    if (rule.unit > 1) {
        above = (above + rule.unit - 1) / rule.unit;
    }
    if (rule.other == kNone) {
        return above;
    }
    const bool other_present = counts.count(rule.other, bucket) > 0;
    const bool binds = rule.kind == RuleKind::kAffinity ? !other_present : other_present;
    return binds ? above : 0;
}

inline Amount spread_excess(const Rule& rule, const TallyCounts& counts) {
    Amount excess = std::max<Amount>(0, rule.min_domains - counts.occupied(rule.tally));
    if (rule.max_skew == kUnlimited && rule.ceiling == kUnlimited) {
        return excess;
    }
    Amount emptiest = kUnlimited;
    Amount fullest = 0;
    counts.for_each_level(rule.tally, [&](Amount count, Index domains) {
        excess += domains * std::max<Amount>(0, count - rule.ceiling);
        emptiest = std::min(emptiest, count);
        fullest = std::max(fullest, count);
    });
    const Amount allowed = emptiest + rule.max_skew;
    if (fullest <= allowed) {
        return excess;
    }
    if (rule.soft) {
        return excess + fullest - allowed;
    }
    // A hard rule counts every domain that is too full, which gives the search a slope to follow.
    counts.for_each_level(
        rule.tally, [&](Amount count, Index domains) { excess += domains * std::max<Amount>(0, count - allowed); });
    return excess;
}

// The replicas outside the fullest domain.
inline Amount gang_excess(const Rule& rule, const TallyCounts& counts) {
    Amount total = 0;
    Amount fullest = 0;
    counts.for_each_level(rule.tally, [&](Amount count, Index domains) {
        total += count * domains;
        fullest = std::max(fullest, count);
    });
    return total - fullest;
}

inline Amount share_excess(const Rule& rule, const TallyCounts& counts, Index placed) {
    if (counts.occupied(rule.tally) == 0) {
        return 0;
    }
    const auto allowed = static_cast<Amount>(rule.share * placed + kEpsilon);
    return std::max<Amount>(0, counts.count(rule.tally, 0) - allowed);
}

// The excess of a rule that is no sum over buckets. `placed` counts the replicas of the workload that moved.
inline Amount whole_excess(const Rule& rule, const TallyCounts& counts, Index placed) {
    switch (rule.kind) {
        case RuleKind::kSpread:
            return spread_excess(rule, counts);
        case RuleKind::kGang:
            return gang_excess(rule, counts);
        case RuleKind::kShareLimit:
            return share_excess(rule, counts, placed);
        default:
            return 0;
    }
}

}  // namespace fleetplan
