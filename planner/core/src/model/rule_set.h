// The rules that count replicas, and the counters that they read.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "common/types.h"

namespace fleetplan {

// A division of machines into buckets, such as zones.
struct Scope {
    // kNone for a candidate that lies in no bucket.
    std::vector<Index> bucket_of_candidate;
    Index buckets = 0;
    // Whether each machine is a bucket of its own, unless its candidate lies in none.
    bool per_machine = false;
};

// A count of some workloads' replicas in each bucket of a scope.
struct Tally {
    Index scope = kNone;
    std::vector<Index> members;
    bool weighted = false;
    Amount mean_weight = 1;
    // Whether a rule compares its buckets with each other.
    bool compared = false;
};

// What one replica adds to a tally.
struct Contribution {
    Index tally;
    Amount weight;
};

enum class RuleKind {
    kLimit,       // A bucket holds at most `ceiling`. With an `other`, only where that tally is not 0.
    kAffinity,    // A bucket that holds any has some of `other` too.
    kCrowding,    // A bucket that holds any has at most `ceiling` of `other`. Each that it holds is one of excess.
    kShareLimit,  // The one bucket holds at most `share` of the member's placed replicas.
    kSpread,      // The buckets keep to `max_skew`, `ceiling` and `min_domains`.
    kGang,        // One bucket holds all.
};

struct Rule {
    RuleKind kind = RuleKind::kLimit;
    Index tally = kNone;
    Index other = kNone;
    Index scope = kNone;
    Amount ceiling = kUnlimited;
    Amount max_skew = kUnlimited;
    Amount min_domains = 0;
    double share = 0;
    // What a typical replica counts for. A limit's excess is in these, rounded up.
    Amount unit = 1;
    // A soft rule may be broken. Objectives say what that costs.
    bool soft = false;
    // Whether one machine breaks it on its own.
    bool local = false;

    // Whether its excess is a sum over buckets, so that a move changes only two summands.
    bool by_bucket() const {
        return kind == RuleKind::kLimit || kind == RuleKind::kAffinity || kind == RuleKind::kCrowding;
    }
};

// Collects scopes, tallies and rules. Each `add` returns the number of what it added.
class RuleSet {
public:
    RuleSet(Index workloads, Index candidates) : candidates_(candidates) {
        require(workloads >= 0 && candidates >= 0, "a count is negative");
        contributions_.resize(workloads);
        rules_of_.resize(workloads);
        own_limits_.resize(workloads);
        attractions_.resize(workloads);
        binding_scope_.resize(workloads, kNone);
    }

    Index add_scope(std::vector<Index> bucket_of_candidate, bool per_machine) {
        require(count_of(bucket_of_candidate) == candidates_, "a scope needs a bucket for each candidate");
        require(all_within(bucket_of_candidate, kNone, candidates_), "a bucket is out of range");
        Index buckets = 0;
        for (const Index bucket : bucket_of_candidate) {
            buckets = std::max(buckets, bucket + 1);
        }
        scopes_.push_back({std::move(bucket_of_candidate), buckets, per_machine});
        return count_of(scopes_) - 1;
    }

    Index add_tally(Index scope, std::vector<Index> members, const std::vector<Amount>& weights) {
        require(0 <= scope && scope < count_of(scopes_), "there is no such scope");
        require(all_within(members, 0, workloads()), "a member is no workload");
        require(weights.size() == members.size(), "each member needs a weight");
        require(all_within(weights, Amount{0}, kUnlimited), "a weight is out of range");
        const Index tally = count_of(tallies_);
        for (Index position = 0; position < count_of(members); ++position) {
            if (weights[position] > 0) {
                contributions_[members[position]].push_back({tally, weights[position]});
            }
        }
        const bool weighted = !all_within(weights, Amount{1}, Amount{2});
        tallies_.push_back({scope, std::move(members), weighted, mean_of(weights), false});
        return tally;
    }

    Index add_limit(Index tally, Amount ceiling, Index guard = kNone, bool soft = false) {
        Rule rule = rule_on(RuleKind::kLimit, tally, guard);
        rule.ceiling = ceiling;
        rule.unit = soft ? 1 : tallies_[tally].mean_weight;
        rule.soft = soft;
        return add(rule);
    }

    Index add_affinity(Index tally, Index partners) {
        require(partners != kNone, "an affinity needs partners");
        Rule rule = rule_on(RuleKind::kAffinity, tally, partners);
        rule.ceiling = 0;
        return add(rule);
    }

    // It is always soft.
    Index add_crowding(Index tally, Index others, Amount ceiling) {
        require(others != kNone, "crowding needs others");
        Rule rule = rule_on(RuleKind::kCrowding, tally, others);
        rule.ceiling = ceiling;
        rule.soft = true;
        return add(rule);
    }

    Index add_share_limit(Index tally, double share) {
        Rule rule = rule_on(RuleKind::kShareLimit, tally);
        require(tallies_[tally].members.size() == 1, "a share is of one workload");
        require(!scopes_[rule.scope].per_machine && scopes_[rule.scope].buckets <= 1, "a share has one bucket");
        require(0 <= share && share <= 1, "a share lies between 0 and 1");
        rule.share = share;
        return add(rule);
    }

    // Every bucket of the tally's scope is a domain.
    Index add_spread(Index tally, Amount max_skew, Amount max_per_domain, Amount min_domains, bool soft = false) {
        Rule rule = rule_on(RuleKind::kSpread, tally);
        rule.max_skew = max_skew;
        rule.ceiling = max_per_domain;
        rule.min_domains = min_domains;
        rule.soft = soft;
        if (max_skew < kUnlimited || max_per_domain < kUnlimited) {
            compare_buckets(tally);
        }
        return add(rule);
    }

    Index add_gang(Index tally) {
        const Rule rule = rule_on(RuleKind::kGang, tally);
        compare_buckets(tally);
        return add(rule);
    }

    Index workloads() const { return count_of(rules_of_); }
    Index candidates() const { return candidates_; }
    const std::vector<Scope>& scopes() const { return scopes_; }
    const std::vector<Tally>& tallies() const { return tallies_; }
    const std::vector<Rule>& rules() const { return rules_; }
    const std::vector<Contribution>& contributions(Index workload) const { return contributions_[workload]; }
    // The rules that read a tally which counts this workload, and the other way round.
    const std::vector<Index>& rules_of(Index workload) const { return rules_of_[workload]; }
    const std::vector<Index>& members_of(Index rule) const { return members_of_[rule]; }
    // The hard limits on one machine that count a workload, and have no guard.
    const std::vector<Index>& own_limits(Index workload) const { return own_limits_[workload]; }
    // The affinities and gangs that draw a workload's replicas towards others.
    const std::vector<Index>& attractions(Index workload) const { return attractions_[workload]; }
    // The scope, wider than a machine, of a hard rule that most moves between its buckets would break; or kNone.
    Index binding_scope(Index workload) const { return binding_scope_[workload]; }

private:
    static Amount mean_of(const std::vector<Amount>& weights) {
        double mean = 0;
        for (const Amount weight : weights) {
            mean += static_cast<double>(weight) / count_of(weights);
        }
        return std::max<Amount>(1, static_cast<Amount>(mean));
    }

    Rule rule_on(RuleKind kind, Index tally, Index other = kNone) const {
        require(0 <= tally && tally < count_of(tallies_), "there is no such tally");
        require(kNone <= other && other < count_of(tallies_), "there is no such tally");
        Rule rule;
        rule.kind = kind;
        rule.tally = tally;
        rule.other = other;
        rule.scope = tallies_[tally].scope;
        rule.local = rule.by_bucket() && scopes_[rule.scope].per_machine;
        require(other == kNone || tallies_[other].scope == rule.scope, "a rule's tallies must share their scope");
        return rule;
    }

    void compare_buckets(Index tally) {
        require(!tallies_[tally].weighted, "buckets are compared by plain counts");
        tallies_[tally].compared = true;
    }

    Index add(const Rule& rule) {
        for (const Amount limit : {rule.ceiling, rule.max_skew, rule.min_domains}) {
            require(0 <= limit && limit <= kUnlimited, "a rule's limit is out of range");
        }
        const Index number = count_of(rules_);
        rules_.push_back(rule);
        members_of_.emplace_back();
        enrol_members(number, rule.tally);
        if (rule.other != kNone) {
            enrol_members(number, rule.other);
        }
        if (!rule.soft) {
            index_hard_rule(number);
        }
        return number;
    }

    void index_hard_rule(Index number) {
        const Rule& rule = rules_[number];
        const bool attracts = rule.kind == RuleKind::kAffinity || rule.kind == RuleKind::kGang;
        const bool ties_down = attracts || rule.max_skew <= 1;
        for (const Index member : tallies_[rule.tally].members) {
            if (attracts) {
                attractions_[member].push_back(number);
            }
            if (rule.local && rule.other == kNone) {
                own_limits_[member].push_back(number);
            } else if (ties_down && !scopes_[rule.scope].per_machine) {
                binding_scope_[member] = rule.scope;
            }
        }
    }

    void enrol_members(Index rule, Index tally) {
        for (const Index member : tallies_[tally].members) {
            if (rules_of_[member].empty() || rules_of_[member].back() != rule) {
                rules_of_[member].push_back(rule);
                members_of_[rule].push_back(member);
            }
        }
    }

    Index candidates_;
    std::vector<Scope> scopes_;
    std::vector<Tally> tallies_;
    std::vector<Rule> rules_;
    std::vector<std::vector<Contribution>> contributions_;
    std::vector<std::vector<Index>> rules_of_;
    std::vector<std::vector<Index>> members_of_;
    std::vector<std::vector<Index>> own_limits_;
    std::vector<std::vector<Index>> attractions_;
    std::vector<Index> binding_scope_;
};

}  // namespace fleetplan
