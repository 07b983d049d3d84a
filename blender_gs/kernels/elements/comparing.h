// How a render differs from its photo, summed over square cells of pixels.

INLINE Real rendered_value(IN(CompareCells) given, Word pixel, int channel) {
    const Real value = gather(given.frame, 4u * pixel + uint32_t(channel));
    return clamp(value * given.gains[channel] + given.offsets[channel], Real(0.0f), Real(1.0f));
}

INLINE Real photographed_value(IN(CompareCells) given, Word pixel) {
    return to_real(gather(given.photo, pixel)) * (1.0f / 255.0f);
}

// Sobel's filter. Its smoothing lets a slope tell of shifts of more than a pixel.
struct Slopes {
    Real across, down, mean;

    INLINE MUTATING void add(int column, int row, Real value) {
        const float weight = float((2 - column * column) * (2 - row * row)) / 16.0f;
        across += value * (2.0f * weight * float(column));
        down += value * (2.0f * weight * float(row));
        mean += value * weight;
    }
};

INLINE void compare_cells(IN(CompareCells) given, IN(Element) at) {
    const uint32_t width = given.width, height = given.height;
    // The pixel at which the cell begins, rounded to the nearest.
    const float spare = 0.5f - 0.5f * float(given.side);
    const Real across = (to_real(at.x) + 0.5f) * (float(width) / float(at.width)) + spare;
    const float down = (float(at.y) + 0.5f) * (float(height) / float(at.height)) + spare;
    const Word left = lesser(to_word(maximum(across, Real(0.0f))), Word(width - given.side));
    const uint32_t top = lesser(uint32_t(greater(down, 0.0f)), height - given.side);
    const Real zero = Real(0.0f);
    Real sums[CELL_PLANES], means[SIGNALS], least_mask = Real(255.0f);
    UNROLL
    for (int plane = 0; plane < int(CELL_PLANES); ++plane) sums[plane] = zero;
    UNROLL
    for (int signal = 0; signal < int(SIGNALS); ++signal) means[signal] = zero;

    for (uint32_t place = 0; place < given.side * given.side; ++place) {
        const Word x = left + place % given.side;
        const uint32_t y = top + place / given.side;
        const Word pixel = x + y * width;
        Slopes render = {zero, zero, zero}, photo = {zero, zero, zero};
        UNROLL
        for (int tap = 0; tap < 9; ++tap) {
            const Word column = lesser(greater(x + uint32_t(tap % 3), Word(1u)) - 1u, Word(width - 1));
            const Word other = column + lesser(greater(y + uint32_t(tap / 3), 1u) - 1u, height - 1) * width;
            render.add(tap % 3 - 1, tap / 3 - 1, rendered_value(given, other, 1));
            photo.add(tap % 3 - 1, tap / 3 - 1, photographed_value(given, other + width * height));
        }
        const Real signals[SIGNALS] = {render.across, render.down, photo.across, photo.down, render.mean - photo.mean};
        UNROLL
        for (int first = 0; first < int(SIGNALS); ++first) {
            means[first] += signals[first];
            UNROLL
            for (int second = 0; second < int(SIGNALS); ++second)
                if (second <= first) sums[COVARIANCE_PLANE + first * (first + 1) / 2 + second] += signals[first] * signals[second];
        }
        UNROLL
        for (int channel = 0; channel < 3; ++channel) {
            sums[RENDER_PLANE + channel] += rendered_value(given, pixel, channel);
            sums[PHOTO_PLANE + channel] += photographed_value(given, pixel + uint32_t(channel) * width * height);
        }
        const Real depth = gather(given.depth, pixel);
        sums[COVERAGE_PLANE] += gather(given.frame, 4u * pixel + 3u);
        sums[INVERSE_DEPTH_PLANE] += select(is_finite(depth) & (depth > 0.0f), 1.0f / depth, zero);
        if (given.has_mask != 0) least_mask = minimum(least_mask, to_real(gather(given.mask, pixel)));
    }

    const float share = 1.0f / float(given.side * given.side);
    UNROLL
    for (int first = 0; first < int(SIGNALS); ++first) {
        UNROLL
        for (int second = 0; second < int(SIGNALS); ++second)
            if (second <= first) sums[COVARIANCE_PLANE + first * (first + 1) / 2 + second] -= means[first] * means[second] * share;
    }
    UNROLL
    for (int plane = 0; plane < int(CELL_PLANES); ++plane)
        write(given.cells, at, uint32_t(plane) * at.width * at.height + at.row,
              plane == int(MASK_PLANE) ? least_mask : sums[plane] * share);
}
