// View-dependent colour: real spherical harmonics to degree 3, with the signs of Kerbl et al. 2023.
#pragma once
#include "rows.h"

constexpr float SH_0 = 0.28209479177387814f;
constexpr float SH_1 = 0.4886025119029199f;
constexpr float SH_2A = 1.0925484305920792f, SH_2B = 0.31539156525252005f, SH_2C = 0.5462742152960396f;
constexpr float SH_3A = 0.5900435899266435f, SH_3B = 2.890611442640554f, SH_3C = 0.4570457994644658f;
constexpr float SH_3D = 0.3731763325901154f, SH_3E = 1.445305721320277f;

// A back end passes the degree as a constant, so that every branch on it is gone once the loops are unrolled.
constexpr int MOST_SH_COEFFICIENTS = 15;
CONSTANT_FUNCTION int sh_coefficients(int degree) { return (degree + 1) * (degree + 1) - 1; }  // above the constant one
CONSTANT_FUNCTION int sh_words(int degree) { return 3 * sh_coefficients(degree) / 2 + 1; }     // with the spare half

// The compiler drops the functions that a lower degree leaves unread.
INLINE void sh_basis(Vec3 direction, INOUT_ARRAY(Real, basis, MOST_SH_COEFFICIENTS)) {
    const Real x = direction.x, y = direction.y, z = direction.z, xx = x * x, yy = y * y, zz = z * z;
    basis[0] = -SH_1 * y;
    basis[1] = SH_1 * z;
    basis[2] = -SH_1 * x;
    basis[3] = SH_2A * x * y;
    basis[4] = -SH_2A * y * z;
    basis[5] = SH_2B * (3.0f * zz - 1.0f);
    basis[6] = -SH_2A * x * z;
    basis[7] = SH_2C * (xx - yy);
    basis[8] = -SH_3A * y * (3.0f * xx - yy);
    basis[9] = SH_3B * x * y * z;
    basis[10] = -SH_3C * y * (5.0f * zz - 1.0f);
    basis[11] = SH_3D * z * (5.0f * zz - 3.0f);
    basis[12] = -SH_3C * x * (5.0f * zz - 1.0f);
    basis[13] = SH_3E * z * (xx - yy);
    basis[14] = -SH_3A * x * (xx - 3.0f * yy);
}

// `d` is the loss's gradient with respect to the basis functions. Only the result's part at right angles to the
// direction is right, which is all that the gradient of normalising keeps.
INLINE Vec3 sh_basis_backward(int degree, Vec3 direction, IN_ARRAY(Real, d, MOST_SH_COEFFICIENTS)) {
    const Real x = direction.x, y = direction.y, z = direction.z;
    Vec3 sum = Vec3(-d[2], -d[0], d[1]) * SH_1;
    if (degree >= 2) {
        sum.x += SH_2A * (d[3] * y - d[6] * z) + 2.0f * SH_2C * d[7] * x;
        sum.y += SH_2A * (d[3] * x - d[4] * z) - 2.0f * SH_2C * d[7] * y;
        sum.z += 6.0f * SH_2B * d[5] * z - SH_2A * (d[4] * y + d[6] * x);
    }
    if (degree >= 3) {
        const Real xy = x * y, xz = x * z, yz = y * z, split = x * x - y * y, polar = 5.0f * z * z - 1.0f;
        sum.x += SH_3B * d[9] * yz - 3.0f * SH_3A * (2.0f * d[8] * xy + d[14] * split) -
                 SH_3C * d[12] * polar + 2.0f * SH_3E * d[13] * xz;
        sum.y += SH_3B * d[9] * xz + 3.0f * SH_3A * (2.0f * d[14] * xy - d[8] * split) -
                 SH_3C * d[10] * polar - 2.0f * SH_3E * d[13] * yz;
        sum.z += SH_3B * d[9] * xy - 10.0f * SH_3C * (d[10] * yz + d[12] * xz) + 3.0f * SH_3D * d[11] * polar +
                 SH_3E * d[13] * split;
    }
    return sum;
}

// `value` counts the higher SH as they are stored: coefficient * 3 + channel.
GENERIC(class Row)
INLINE Real higher_sh(IN(Row) row, int value) {
    const Word word = row[SH_REST_WORD + (value + 1) / 2];
    return value % 2 ? low_half(word) : high_half(word);
}

struct Sight {
    Vec3 direction;
    Real inverse_distance;
};

GENERIC(class Row)
INLINE Sight line_of_sight(IN(Job) job, IN(Row) row) {
    const Vec3 eye = VEC3_AT(job.model.eye, 0);
    const Vec3 offset = job.view.orthographic ? eye : read_vec3(row, POSITION_WORD) - eye;
    const Real inverse_distance = inverse_square_root(dot(offset, offset) + 1e-30f);
    return {offset * inverse_distance, inverse_distance};
}

// Evaluates the SH. The colour is not yet clamped at zero.
GENERIC(class Row)
INLINE Vec3 sh_colour(int degree, IN(Row) row, Vec3 direction) {
    Real basis[MOST_SH_COEFFICIENTS];
    sh_basis(direction, basis);
    Vec3 colour = read_vec3(row, SH_DC_WORD) * SH_0 + Vec3(Real(0.5f), Real(0.5f), Real(0.5f));
    UNROLL
    for (int k = 0; k < MOST_SH_COEFFICIENTS; ++k) {
        if (k >= sh_coefficients(degree)) continue;
        const Vec3 sh = {higher_sh(row, 3 * k), higher_sh(row, 3 * k + 1), higher_sh(row, 3 * k + 2)};
        colour = colour + sh * basis[k];
    }
    return colour;
}
