// As much of a test framework as the core needs.
#pragma once

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

namespace fleetplan::testing {

struct Test {
    const char* file;
    const char* name;
    void (*run)();
};

inline std::vector<Test>& all_tests() {
    static std::vector<Test> tests;
    return tests;
}

inline bool enrol(Test test) {
    all_tests().push_back(test);
    return true;
}

inline void check(bool holds, const char* claim, int line) {
    if (!holds) {
        throw std::runtime_error("line " + std::to_string(line) + ": " + claim);
    }
}

inline bool near(double first, double second) { return std::abs(first - second) < 1e-6; }

template <typename Action>
bool refuses(Action action) {
    try {
        action();
    } catch (const std::invalid_argument&) {
        return true;
    }
    return false;
}

}  // namespace fleetplan::testing

#define TEST(name)                                                                          \
    void name();                                                                            \
    [[maybe_unused]] const bool name##_enrolled = testing::enrol({__FILE__, #name, &name}); \
    void name()

#define CHECK(...) testing::check((__VA_ARGS__), #__VA_ARGS__, __LINE__)
