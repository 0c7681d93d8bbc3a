// Runs the tests of the file that is named, or all of them.
#include <exception>
#include <iostream>
#include <string>

#include "check.h"

int main(int count, char** arguments) {
    const std::string wanted = count > 1 ? arguments[1] : "";
    int ran = 0;
    int failed = 0;
    for (const auto& test : fleetplan::testing::all_tests()) {
        if (std::string(test.file).find(wanted) == std::string::npos) {
            continue;
        }
        ++ran;
        try {
            test.run();
        } catch (const std::exception& error) {
            ++failed;
            std::cout << test.file << ": " << test.name << ": " << error.what() << '\n';
        }
    }
    std::cout << ran - failed << " of " << ran << " tests passed\n";
    return ran > 0 && failed == 0 ? 0 : 1;
}
