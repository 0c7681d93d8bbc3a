cmake_minimum_required(VERSION 3.18...3.31)
project(fleetplan_core LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE)  # Look again next time.
  message(FATAL_ERROR "Building fleetplan needs a C++17 compiler: install g++, clang or MSVC, and try again.")
endif()
enable_language(CXX)

option(FLEETPLAN_WARNINGS_AS_ERRORS "Treat compiler warnings in our sources as errors" OFF)
option(FLEETPLAN_TESTS "Build the C++ tests, which need no Python, in place of the extension" OFF)
option(FLEETPLAN_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

function(fleetplan_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  if(NOT MSVC)
    # Fused multiply-adds round differently, so a seed would give other plans on other processors.
    target_compile_options(${target} PRIVATE -ffp-contract=off)
    # Nothing reads floating-point exceptions, and heeding them keeps a choice between two floats from vectorising.
    target_compile_options(${target} PRIVATE -fno-trapping-math)
  endif()
  if(FLEETPLAN_WARNINGS_AS_ERRORS AND MSVC)
    target_compile_options(${target} PRIVATE /W4 /WX)
  elseif(FLEETPLAN_WARNINGS_AS_ERRORS)
    # Indices are signed, so that -1 can mean "none". Unlike gcc, clang counts signs under -Wconversion.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Werror)
  endif()
  if(FLEETPLAN_SANITIZE AND MSVC)
    target_compile_options(${target} PRIVATE /fsanitize=address)
  elseif(FLEETPLAN_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all -g1)
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS)
    target_link_options(${target} PRIVATE -fsanitize=address,undefined)
  endif()
endfunction()

add_library(fleetplan_search STATIC
  src/model/model.cpp
  src/search/local_search.cpp
  src/search/selection.cpp
  src/state/objective_costs.cpp
  src/state/search_state.cpp
)
set_target_properties(fleetplan_search PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
fleetplan_configure(fleetplan_search)

if(FLEETPLAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
# NOMINSIZE: some inner loops are headers, so they are compiled with the bindings and must be optimised for speed.
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
  bindings/local_search.cpp
  bindings/model.cpp
  bindings/module.cpp
  bindings/pricing.cpp
)
target_link_libraries(_core PRIVATE fleetplan_search)
fleetplan_configure(_core)
install(TARGETS _core LIBRARY DESTINATION fleetplan)
