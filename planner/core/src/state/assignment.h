// Which replica is on which machine.
#pragma once

#include <utility>
#include <vector>

#include "common/types.h"
#include "gpu/device_packing.h"
#include "model/model.h"

namespace fleetplan {

// In place of a machine: a replica that must still be inserted, and an optional one that does not run.
constexpr Index kUnassigned = -1;
constexpr Index kLeftOut = -2;

inline bool is_machine(Index place) { return place >= 0; }

struct Machine {
    Index candidate = 0;
    // Whether replicas may come here.
    bool open = true;
    // Whether it is on, and so a domain of a spread over machines, even while it hosts only daemons.
    bool stays_on = true;
};

struct Replica {
    Index workload = 0;
    Index machine = kUnassigned;
    // Where it runs now, or kNone.
    Index home = kNone;
    // Whether it stays where it is.
    bool fixed = false;
    // The devices that it keeps while at home. 0 if they are not known.
    DeviceMask home_devices = 0;

    bool at_home_on(Index place) const { return is_machine(place) && place == home; }
};

class Assignment {
public:
    // Every replica starts unassigned.
    Assignment(const Model& model, std::vector<Machine> machines, std::vector<Replica> replicas)
        : model_(model),
          machines_(std::move(machines)),
          replicas_(std::move(replicas)),
          position_(replicas_.size()),
          residents_(machines_.size()),
          tenants_(machines_.size()),
          replicas_of_(model.workloads()),
          placed_(model.workloads()),
          left_out_(model.workloads()),
          unassigned_(count_of(replicas_)) {
        for (const Machine& machine : machines_) {
            require(0 <= machine.candidate && machine.candidate < model.candidates(), "there is no such candidate");
        }
        for (Index index = 0; index < count_of(replicas_); ++index) {
            Replica& replica = replicas_[index];
            require(0 <= replica.workload && replica.workload < model.workloads(), "there is no such workload");
            require(kLeftOut <= replica.machine && replica.machine < count_of(machines_), "there is no such machine");
            require(kNone <= replica.home && replica.home < count_of(machines_), "there is no such home");
            replica.machine = kUnassigned;
            replicas_of_[replica.workload].push_back(index);
        }
    }

    Index machines() const { return count_of(machines_); }
    Index replicas() const { return count_of(replicas_); }
    Index unassigned() const { return unassigned_; }
    const Machine& machine(Index index) const { return machines_[index]; }
    const Replica& replica(Index index) const { return replicas_[index]; }
    const std::vector<Index>& residents(Index machine) const { return residents_[machine]; }
    // How many of the residents are no daemons.
    Index tenants(Index machine) const { return tenants_[machine]; }
    bool is_on(Index place) const { return is_machine(place) && (tenants_[place] > 0 || machines_[place].stays_on); }
    const std::vector<Index>& replicas_of(Index workload) const { return replicas_of_[workload]; }
    Index placed(Index workload) const { return placed_[workload]; }
    // The replicas that are placed or are yet to be.
    Index wanted(Index workload) const { return count_of(replicas_of_[workload]) - left_out_[workload]; }

    // Whether the filters let a replica be on a machine, or its workload's minimum lets it be left out.
    bool allows(Index index, Index place) const {
        const Replica& replica = replicas_[index];
        const Workload& workload = model_.workload(replica.workload);
        if (!is_machine(place)) {
            return placed_[replica.workload] > workload.minimum;
        }
        const Access access = model_.access(workload.profile, machines_[place].candidate);
        return access == Access::kOpen || (access == Access::kStayOnly && replica.home == place);
    }

    void move(Index index, Index to) {
        Replica& replica = replicas_[index];
        if (is_machine(replica.machine)) {
            std::vector<Index>& residents = residents_[replica.machine];
            residents[position_[index]] = residents.back();
            position_[residents.back()] = position_[index];
            residents.pop_back();
        }
        count(replica, -1);
        replica.machine = to;
        count(replica, 1);
        if (is_machine(to)) {
            position_[index] = count_of(residents_[to]);
            residents_[to].push_back(index);
        }
    }

    void exchange_homes(Index first, Index second) {
        std::swap(replicas_[first].home, replicas_[second].home);
        std::swap(replicas_[first].home_devices, replicas_[second].home_devices);
    }

private:
    void count(const Replica& replica, Index change) {
        if (replica.machine == kUnassigned) {
            unassigned_ += change;
        } else if (replica.machine == kLeftOut) {
            left_out_[replica.workload] += change;
        } else {
            placed_[replica.workload] += change;
            tenants_[replica.machine] += model_.workload(replica.workload).daemon ? 0 : change;
        }
    }

    const Model& model_;
    std::vector<Machine> machines_;
    std::vector<Replica> replicas_;
    // Each replica's position among its machine's residents.
    std::vector<Index> position_;
    std::vector<std::vector<Index>> residents_;
    std::vector<Index> tenants_;
    std::vector<std::vector<Index>> replicas_of_;
    std::vector<Index> placed_;
    std::vector<Index> left_out_;
    Index unassigned_;
};

}  // namespace fleetplan
