// The loss's blur for the back ends in C++, whose windows slide through registers.
#pragma once
#include "loss.h"

// Blurs along one axis. Output i covers read(i) to read(i + WINDOW - 1), and each input is read once.
template <int Outputs, int Count, class Read>
INLINE void blur(Maps<Count> (&out)[Outputs], Read read) {
    UNROLL
    for (int input = 0; input < Outputs + WINDOW - 1; ++input) {
        const Maps<Count> in = read(input);
        UNROLL
        for (int output = 0; output < Outputs; ++output) {
            const int tap = input - output;
            if (tap < 0 || tap >= WINDOW) continue;
            UNROLL
            for (int k = 0; k < Count; ++k) {
                Real& sum = out[output].map[k];
                sum = tap == 0 ? window_weight(0) * in.map[k] : sum + window_weight(tap) * in.map[k];
            }
        }
    }
}
