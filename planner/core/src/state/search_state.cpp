#include "state/search_state.h"

#include <algorithm>
#include <utility>

#include "state/rule_excess.h"

namespace fleetplan {
namespace {

// Work is counted in units of about the time that it takes to estimate one swap.
constexpr Work kWorkPerStep = 8;
constexpr Work kWorkPerRule = 3;
constexpr Work kWorkPerPackedReplica = 2;

}  // namespace

SearchState::SearchState(std::shared_ptr<const Model> model, std::vector<Machine> machines, Matrix<Amount> room,
                         const std::vector<Replica>& replicas)
    : model_(std::move(model)),
      assignment_(*model_, std::move(machines), replicas),
      counts_(model_->rules(), assignment_),
      costs_(*model_, assignment_, counts_),
      penalties_(assignment_.machines(), model_->resources(), count_of(model_->rules().rules())),
      free_(std::move(room)),
      no_demand_(model_->resources()),
      local_excess_(assignment_.machines()),
      devices_short_(assignment_.machines()),
      excess_(model_->rules().rules().size()),
      violated_machines_(assignment_.machines()),
      violated_rules_(count_of(excess_)),
      broken_soft_rules_(count_of(excess_)),
      moved_(assignment_.replicas()),
      tables_(assignment_.machines(), ResidentTable(loads())),
      listings_(assignment_.replicas()),
      machine_skews_(model_->rules().scopes().size()),
      open_machines_(model_->profiles()),
      listed_(model_->profiles()),
      unchecked_(assignment_.machines()) {
    require(free_.rows() == assignment_.machines() && free_.columns() == model_->resources(),
            "room must be by machine and resource");
    require(all_within(free_.cells(), -2 * kUnlimited, 2 * kUnlimited), "a room is out of range");
    place_initially(replicas);
}

void SearchState::place_initially(const std::vector<Replica>& replicas) {
    // A spread may be broken while nothing is placed.
    for (Index rule = 0; rule < count_of(excess_); ++rule) {
        record_excess(rule, kNone, whole_excess(model_->rules().rules()[rule], counts_, 0));
    }
    list_machine_skews();
    for (Index index = 0; index < count_of(replicas); ++index) {
        const Replica& given = replicas[index];
        const bool allowed = is_machine(given.machine) && (given.fixed || assignment_.allows(index, given.machine));
        if (allowed || given.machine == kLeftOut) {
            relocate(index, given.machine);
        }
    }
    commit();
}

const std::vector<Index>& SearchState::open_machines(Index workload) {
    const Index profile = model_->workload(workload).profile;
    if (!listed_[profile]) {
        listed_[profile] = true;
        for (Index index = 0; index < assignment_.machines(); ++index) {
            const Machine& machine = assignment_.machine(index);
            if (machine.open && model_->access(profile, machine.candidate) == Access::kOpen) {
                open_machines_[profile].push_back(index);
            }
        }
    }
    return open_machines_[profile];
}

void SearchState::relocate(Index index, Index to) {
    const Replica& moving = replica(index);
    const Index from = moving.machine;
    steps_.push_back({index, from});
    penalty_change_ += overload_change(moving, to);
    costs_.before_move(moving, to);
    read_buckets(moving.workload, from, to);

    const bool switched = carry(index, to);

    update_rules(moving.workload, from, to);
    if (switched) {
        update_machine_skews();
    }
    costs_.after_move(moving, from);
    for (const Index place : {from, to}) {
        if (is_machine(place) && model_->workload(moving.workload).gpu_need > 0) {
            unchecked_.set(place, true);
        }
    }
    work_ += kWorkPerStep + kWorkPerRule * count_of(before_) + count_of(model_->flows(moving.workload));
}

bool SearchState::carry(Index index, Index to) {
    const Replica& moving = replica(index);
    const Index from = moving.machine;
    take_room(moving, from, -1);
    take_room(moving, to, 1);
    const bool source_was_on = assignment_.is_on(from);
    const bool target_was_on = assignment_.is_on(to);
    assignment_.move(index, to);
    counts_.move(moving.workload, from, to);
    const bool source_went_off = source_was_on && !assignment_.is_on(from);
    const bool target_came_on = !target_was_on && assignment_.is_on(to);
    if (source_went_off) {
        counts_.switch_machine(from, false);
    }
    if (target_came_on) {
        counts_.switch_machine(to, true);
    }
    return source_went_off || target_came_on;
}

void SearchState::list_machine_skews() {
    const RuleSet& rules = model_->rules();
    for (Index number = 0; number < count_of(rules.rules()); ++number) {
        const Rule& rule = rules.rules()[number];
        if (rule.max_skew < kUnlimited && rules.scopes()[rule.scope].per_machine) {
            Index replicas = 0;
            for (const Index member : rules.members_of(number)) {
                replicas += count_of(assignment_.replicas_of(member));
            }
            machine_skews_[rule.scope].emplace_back(replicas, number);
        }
    }
    for (auto& skews : machine_skews_) {
        std::sort(skews.rbegin(), skews.rend());
    }
}

// A machine that goes on or off changes a skew only if no other machine is empty of its replicas.
void SearchState::update_machine_skews() {
    for (const Index scope : counts_.compared_scopes()) {
        for (const auto& [replicas, number] : machine_skews_[scope]) {
            if (replicas + 1 < counts_.machines_on(scope)) {
                break;
            }
            record_excess(number, kNone, spread_excess(model_->rules().rules()[number], counts_) - excess_[number]);
        }
    }
}

double SearchState::overload_change(const Replica& moving, Index to) const {
    const Amount* none = no_demand_.data();
    const Index from = moving.machine;
    double change = 0;
    if (is_machine(from)) {
        change += overload_cost(from, none, demand_on(&moving, from)) - overload_cost(from, none, none);
    }
    if (is_machine(to)) {
        change += overload_cost(to, demand_on(&moving, to), none) - overload_cost(to, none, none);
    }
    return change;
}

void SearchState::take_room(const Replica& moving, Index place, Amount copies) {
    if (!is_machine(place)) {
        return;
    }
    const Amount* demand = demand_on(&moving, place);
    Amount* room = free_[place];
    for (Index resource = 0; resource < model_->resources(); ++resource) {
        room[resource] -= copies * demand[resource];
    }
}

void SearchState::read_buckets(Index workload, Index from, Index to) {
    before_.clear();
    for (const Index number : model_->rules().rules_of(workload)) {
        const Rule& rule = model_->rules().rules()[number];
        BucketExcess found{counts_.bucket(rule.scope, from), counts_.bucket(rule.scope, to), 0, 0};
        if (rule.by_bucket() && found.left != found.entered) {
            found.in_left = bucket_excess(rule, counts_, found.left);
            found.in_entered = bucket_excess(rule, counts_, found.entered);
        }
        before_.push_back(found);
    }
}

void SearchState::update_rules(Index workload, Index from, Index to) {
    const std::vector<Index>& numbers = model_->rules().rules_of(workload);
    for (Index position = 0; position < count_of(numbers); ++position) {
        const Index number = numbers[position];
        const Rule& rule = model_->rules().rules()[number];
        const BucketExcess& before = before_[position];
        // A share also depends on how many replicas are placed at all.
        if (before.left == before.entered && rule.kind != RuleKind::kShareLimit) {
            continue;
        }
        if (rule.by_bucket()) {
            record_excess(number, from, bucket_excess(rule, counts_, before.left) - before.in_left);
            record_excess(number, to, bucket_excess(rule, counts_, before.entered) - before.in_entered);
        } else {
            record_excess(number, kNone, whole_excess(rule, counts_, assignment_.placed(workload)) - excess_[number]);
        }
    }
}

void SearchState::record_excess(Index number, Index place, Amount change) {
    if (change == 0) {
        return;
    }
    const Rule& rule = model_->rules().rules()[number];
    const bool of_machine = rule.local && !rule.soft;
    excess_changes_.push_back({number, of_machine ? place : kNone, change});
    (of_machine ? local_excess_[place] : excess_[number]) += change;
    if (rule.soft) {
        costs_.add_excess(number, change);
    } else {
        const double penalty = of_machine ? penalties_.conflict[place] : penalties_.rule[number];
        penalty_change_ += penalty * static_cast<double>(change);
    }
}

void SearchState::check_devices() {
    for (const Index machine : unchecked_.members()) {
        const bool is_short = !device_check_.fits(*model_, assignment_, machine);
        work_ += kWorkPerStep + kWorkPerPackedReplica * count_of(assignment_.residents(machine));
        if (is_short != devices_short_[machine]) {
            devices_short_[machine] = is_short;
            flipped_.push_back(machine);
            penalty_change_ += is_short ? penalties_.conflict[machine] : -penalties_.conflict[machine];
        }
    }
    unchecked_.clear();
}

double SearchState::most_device_relief() const {
    double relief = 0;
    for (const Index machine : unchecked_.members()) {
        relief += devices_short_[machine] ? penalties_.conflict[machine] : 0;
    }
    return relief;
}

double SearchState::evaluate() {
    check_devices();
    return penalty_change_ + costs_.priced_pending();
}

bool SearchState::accept_below(double threshold) {
    // Packing devices is the slowest part, so it waits until all else has passed.
    if (least_change() < threshold && !costs_.pending_breaks_ceiling() && evaluate() < threshold) {
        commit();
        return true;
    }
    rollback();
    return false;
}

void SearchState::commit() {
    check_devices();
    for (const Step& step : steps_) {
        review_machine(step.from);
        review_machine(replica(step.replica).machine);
        moved_.set(step.replica, true);
        relist(step.replica);
    }
    for (const ExcessChange& change : excess_changes_) {
        if (change.place == kNone) {
            IndexSet& broken = model_->rules().rules()[change.rule].soft ? broken_soft_rules_ : violated_rules_;
            broken.set(change.rule, excess_[change.rule] > 0);
        }
    }
    costs_.commit();
    end_trial();
}

void SearchState::rollback() {
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
        const Replica& moved = replica(step->replica);
        const Index to = moved.machine;
        carry(step->replica, step->from);
        costs_.undo_move(moved.workload, step->from, to);
    }
    for (const ExcessChange& change : excess_changes_) {
        (change.place == kNone ? excess_[change.rule] : local_excess_[change.place]) -= change.change;
    }
    for (const Index machine : flipped_) {
        devices_short_[machine] = !devices_short_[machine];
    }
    costs_.discard();
    end_trial();
}

void SearchState::exchange_homes(Index first, Index second) {
    assignment_.exchange_homes(first, second);
    for (const Index index : {first, second}) {
        if (const Listing& listing = listings_[index]; listing.machine != kNone) {
            tables_[listing.machine].set_home(listing.position, replica(index).home);
        }
    }
}

void SearchState::relist(Index index) {
    const Replica& moved = replica(index);
    Listing& listing = listings_[index];
    if (listing.machine != kNone) {
        ResidentTable& table = tables_[listing.machine];
        listings_[table.number(table.size() - 1)].position = listing.position;
        table.remove(listing.position);
        listing = {};
    }
    if (is_machine(moved.machine) && !moved.fixed) {
        listing = {moved.machine, tables_[moved.machine].size()};
        tables_[moved.machine].add(index, moved, [&](Index load) { return load_of(moved, moved.machine, load); });
    }
}

double SearchState::limit_cost(Index place, Index arriving, Index leaving) const {
    if (!is_machine(place)) {
        return 0;
    }
    const RuleSet& rules = model_->rules();
    for (const Index number : rules.own_limits(arriving)) {
        const Rule& rule = rules.rules()[number];
        if (counts_.count(rule.tally, place) >= rule.ceiling) {
            const std::vector<Index>& relieved = rules.own_limits(leaving);
            if (!std::binary_search(relieved.begin(), relieved.end(), number)) {
                return penalties_.conflict[place];
            }
        }
    }
    return 0;
}

void SearchState::review_machine(Index place) {
    if (!is_machine(place)) {
        return;
    }
    const Amount* room = free_[place];
    const bool overloaded = std::any_of(room, room + model_->resources(), [](Amount left) { return left < 0; });
    violated_machines_.set(place, (overloaded || conflicts(place) > 0) && !assignment_.residents(place).empty());
}

void SearchState::end_trial() {
    steps_.clear();
    excess_changes_.clear();
    unchecked_.clear();
    flipped_.clear();
    penalty_change_ = 0;
}

}  // namespace fleetplan
