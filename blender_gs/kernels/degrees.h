// How the back ends in C++ turn a job's SH degree into a constant.
#pragma once
#include "harmonics.h"

template <int Value>
struct Degree {
    static constexpr int VALUE = Value;
};

// Calls `function(Degree<n>())`.
template <class Function>
INLINE void with_degree(uint32_t degree, Function function) {
    if (degree == 0) function(Degree<0>());
    else if (degree == 1) function(Degree<1>());
    else if (degree == 2) function(Degree<2>());
    else function(Degree<3>());
}
