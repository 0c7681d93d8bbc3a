#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "gpu/device_packing.h"
#include "model/model.h"
#include "state/assignment.h"

namespace fleetplan {

// Tells whether a machine's residents fit its GPU devices. One at home keeps the devices that it is known to have.
class DeviceCheck {
public:
    bool fits(const Model& model, const Assignment& assignment, Index machine) {
        start(model.candidate(assignment.machine(machine).candidate));
        for (const Index resident : assignment.residents(machine)) {
            const Replica& replica = assignment.replica(resident);
            const Amount need = model.workload(replica.workload).gpu_need;
            if (need > 0 && replica.home == machine && replica.home_devices > 0) {
                keep_devices(need, replica.home_devices);
            } else if (need > 0) {
                needs_.push_back(need);
            }
        }
        if (!volume_fits()) {
            return false;
        }
        std::sort(needs_.begin(), needs_.end(), std::greater<>());
        return packer_.pack(loads_, needs_);
    }

private:
    void start(const Candidate& candidate) {
        needs_.clear();
        loads_.resize(candidate.gpus);
        for (Index device = 0; device < candidate.gpus; ++device) {
            const Amount on_later_devices = kWholeGpu * (candidate.gpus - 1 - device);
            loads_[device] = std::clamp<Amount>(candidate.gpu_held - on_later_devices, 0, kWholeGpu);
        }
    }

    void keep_devices(Amount need, DeviceMask devices) {
        for (Index device = 0; device < count_of(loads_); ++device) {
            if (has_device(devices, device)) {
                loads_[device] += share_per_device(need);
            }
        }
    }

    // Spares the packer its backtracking where the sums already say no.
    bool volume_fits() const {
        Amount free = 0;
        for (const Amount load : loads_) {
            if (load > kWholeGpu) {
                return false;
            }
            free += kWholeGpu - load;
        }
        for (const Amount need : needs_) {
            if ((free -= need) < 0) {
                return false;
            }
        }
        return true;
    }

    DevicePacker packer_;
    std::vector<Amount> loads_;
    std::vector<Amount> needs_;
};

}  // namespace fleetplan
