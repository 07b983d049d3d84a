// Adam (Kingma and Ba 2015) on 16-bit moments, as a sink (sink.h) that splat_backward hands its gradients to.
//
// A block that no camera saw is not touched. With no gradient, Adam's moments decay and the parameter coasts,
// both geometrically, so the missed steps are made up in closed form when the block is next seen.
#pragma once
#include "harmonics.h"
#include "sink.h"

// Noise for stochastic rounding to 16 bits, which keeps updates smaller than the spacing right on average. One draw
// serves all of a splat's values in a step, since each is unbiased whatever the others do.
INLINE Word rounding_noise(Word splat, uint32_t seed) {
    Word bits = splat * 0x85EBCA6Bu + seed;
    bits = (bits ^ (bits >> 16)) * 0x7FEB352Du;
    bits = (bits ^ (bits >> 15)) * 0x846CA68Bu;
    return bits >> 16;
}

INLINE Real low_bfloat(Word word) { return as_real(word << 16); }
INLINE Real high_bfloat(Word word) { return as_real(word & 0xFFFF0000u); }
INLINE Word pack_bfloats(Real low, Real high, Word noise) {
    return ((as_word(low) + noise) >> 16) | ((as_word(high) + noise) & 0xFFFF0000u);
}

// The mean of the two largest log scales: a flat splat's thickness says nothing of its size.
GENERIC(class Row)
INLINE Real log_size(IN(Row) row) {
    const Vec3 scale = read_vec3(row, LOG_SCALE_WORD);
    return 0.5f * (maximum(scale.x, scale.y) + maximum(minimum(scale.x, scale.y), scale.z));
}

// The rows hold the splats' words as they were, and the pointers say where to store them.
GENERIC(class Row)
struct AdamUpdate IS_A_SINK {
    IN(Adam) adam;
    IN(Row) parameters;
    IN(Row) moments;
    ParameterPointer parameters_out;
    MomentPointer moments_out;
    // `start` sets the rest.
    Word noise;
    Real first_kept, second_kept, coasting, position_rate, sh_second, sh_coasting_rate, sh_rate;

    INLINE MUTATING void start(Word splat) {
        noise = rounding_noise(splat, adam.noise_seed);
        const Real missed = to_real((Word(adam.step - 1u) - parameters[SH_REST_WORD]) & 0xFFFFu);
        first_kept = power_of_two(missed * adam.log2_beta1) * (1.0f - adam.first_gain);
        second_kept = power_of_two(missed * adam.log2_beta2) * (1.0f - adam.second_gain);
        coasting = (1.0f - power_of_two(missed * (adam.log2_beta1 - 0.5f * adam.log2_beta2))) * adam.coasting_limit;
        position_rate = Real(adam.position_rate);
        if (adam.size_power != 0.0f) position_rate *= exponential(adam.size_power * log_size(parameters));
    }

    INLINE MUTATING void value(int word, Real gradient) {
        const Real first = low_bfloat(moments[word]), second = high_bfloat(moments[word]);
        const Real new_first = next_first(first, gradient), new_second = next_second(second, gradient * gradient);
        const Real move = coasting * first * gain(second) + new_first * gain(new_second);
        store(parameters_out + word * BLOCK_SPLATS, as_word(as_real(parameters[word]) - rate(word) * move));
        store(moments_out + word * BLOCK_SPLATS, pack_bfloats(new_first, new_second, noise));
    }

    // A band's squared basis functions sum to a constant, so the mean squared gradient needs no direction.
    INLINE MUTATING void start_higher_sh(Vec3 dL_dcolour) {
        const Real second = low_bfloat(moments[SH_REST_WORD]);
        sh_second = next_second(second, dot(dL_dcolour, dL_dcolour) * (SH_0 * SH_0 / 3.0f));
        sh_coasting_rate = adam.sh_rest_rate * coasting * gain(second);
        sh_rate = adam.sh_rest_rate * gain(sh_second);
    }

    INLINE MUTATING void higher_sh(int word, Real low_gradient, Real high_gradient) {
        const Word old_values = parameters[word], old_moments = moments[word];
        Real low_first = low_bfloat(old_moments), high_first = high_bfloat(old_moments);
        const Real high = step_sh(high_half(old_values), high_first, high_gradient);
        Word values;
        if (word == int(SH_REST_WORD)) {  // its low halves hold the step number and the shared second moment
            values = pack_halves(Real(0.0f), high) | (adam.step & 0xFFFFu);
            low_first = sh_second;
        } else {
            values = pack_halves(step_sh(low_half(old_values), low_first, low_gradient), high);
        }
        store(parameters_out + word * BLOCK_SPLATS, values);
        store(moments_out + word * BLOCK_SPLATS, pack_bfloats(low_first, high_first, noise));
    }

    INLINE Real next_first(Real first, Real gradient) READ_ONLY { return first_kept * first + adam.first_gain * gradient; }
    INLINE Real next_second(Real second, Real square) READ_ONLY { return second_kept * second + adam.second_gain * square; }
    INLINE Real gain(Real second) READ_ONLY { return reciprocal(square_root(second) + adam.epsilon); }

    INLINE Real rate(uint32_t word) READ_ONLY {
        return word < LOG_SCALE_WORD  ? position_rate
               : word < ROTATION_WORD ? Real(adam.log_scale_rate)
               : word < OPACITY_WORD  ? Real(adam.rotation_rate)
               : word < SH_DC_WORD    ? Real(adam.opacity_rate)
                                      : Real(adam.sh_dc_rate);
    }

    // Returns the new value, already on float16's grid.
    INLINE Real step_sh(Real value, INOUT(Real) first, Real gradient) READ_ONLY {
        value -= sh_coasting_rate * first;
        first = next_first(first, gradient);
        return as_real((as_word(value - sh_rate * first) + (noise >> 3)) & 0xFFFFE000u);
    }
};
