// A sink takes a splat's gradients one by one, so that none need be stored. It has:
//   value(word, gradient)            for a float32 word
//   start_higher_sh(dL_dcolour)
//   higher_sh(word, low, high)       for the two halves of a later word, in order
#pragma once
#include "rows.h"

#ifdef __SLANG__
interface ISink {
    [mutating] void value(int word, Real gradient);
    [mutating] void start_higher_sh(Vec3 dL_dcolour);
    [mutating] void higher_sh(int word, Real low, Real high);
};
#define IS_A_SINK : ISink
#define FOR_ANY_ROW_AND_SINK __generic<Sink : ISink>
#else
#define IS_A_SINK
#define FOR_ANY_ROW_AND_SINK template <class Row, class Sink>
#endif
