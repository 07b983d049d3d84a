// Small helpers that several families of kernels use.
#pragma once

// `matrix` is 3x4, by rows.
INLINE Vec3 transformed(IN_ARRAY(float, matrix, 12), Vec3 p) {
    return Vec3(matrix[0] * p.x + matrix[1] * p.y + matrix[2] * p.z + matrix[3],
                matrix[4] * p.x + matrix[5] * p.y + matrix[6] * p.z + matrix[7],
                matrix[8] * p.x + matrix[9] * p.y + matrix[10] * p.z + matrix[11]);
}

// `to_cube` takes the box to the cube from -1 to 1. A matrix of zeros stands for a box that holds everything.
INLINE Mask is_in_box(IN_ARRAY(float, to_cube, 12), Vec3 position) {
    const Vec3 p = transformed(to_cube, position);
    return maximum(maximum(absolute(p.x), absolute(p.y)), absolute(p.z)) <= 1.0f;
}

// Random bits that depend on nothing but the two numbers (the mixer is Wellons's lowbias32).
INLINE Word hashed(Word value, uint32_t seed) {
    Word bits = value * 0x85EBCA6Bu + seed * 0x9E3779B9u;
    bits = (bits ^ (bits >> 16)) * 0x7FEB352Du;
    bits = (bits ^ (bits >> 15)) * 0x846CA68Bu;
    return bits ^ (bits >> 16);
}

// For a positive base.
INLINE Real raised(Real base, float exponent) { return power_of_two(exponent * log_two(base)); }

INLINE Word to_level(Real value) { return to_word(clamp(value, Real(0.0f), Real(255.0f)) + 0.5f); }

// A pixel near the element's own, in an image of the launch's shape whose border is repeated outward.
INLINE Real neighbour(Floats image, IN(Element) at, int across, int down) {
    const uint32_t y = uint32_t(lesser(greater(int(at.y) + down, 0), int(at.height) - 1));
    return read_clamped(image, at, (at.z * at.height + y) * at.width, across, at.width);
}

INLINE Real mean_of_nine(Floats image, IN(Element) at) {
    Real sum = Real(0.0f);
    UNROLL
    for (int down = -1; down <= 1; ++down)
        sum += neighbour(image, at, -1, down) + neighbour(image, at, 0, down) + neighbour(image, at, 1, down);
    return sum * (1.0f / 9.0f);
}

// The pixel under the element's centre, in an image of another size that covers the same frame.
INLINE Word nearest_pixel(IN(Element) at, uint32_t width, uint32_t height) {
    const Word x = to_word((to_real(at.x) + 0.5f) * (float(width) / float(at.width)));
    const uint32_t y = uint32_t((float(at.y) + 0.5f) * (float(height) / float(at.height)));
    return lesser(y, height - 1) * width + lesser(x, Word(width - 1));
}
