// From depth maps to points on the scene's surfaces.
#include "common.h"

constexpr float DEPTH_TOLERANCE = 0.01f;  // as a share of the depth, in addition to each map's own slack
constexpr float CLEARLY_IN_FRONT = 4.0f;  // in tolerances
constexpr float PLAIN_DETAIL = 0.005f;    // so that blank surfaces get some splats too
constexpr float EDGE_ON = 0.2f;           // a surface that is seen at a lower cosine is a step between two others

INLINE void finish_depth_map(IN(FinishDepthMap) given, IN(Element) at) {
    Real matched = select(read(given.is_matched, at) > 0.0f, read(given.filled, at), Real(UNMATCHED));
    if (given.has_alpha != 0) matched = select(read(given.alpha, at) >= 128u, matched, Real(UNMATCHED));
    if (given.has_mask != 0) matched = select(read(given.mask, at) == 255u, matched, Real(IGNORED));
    if (given.has_alpha != 0) matched = select(read(given.alpha, at) > 0u, matched, Real(NOTHING));
    write(given.matched, at, matched);
}

INLINE void guess_from_prior(IN(GuessFromPrior) given, IN(Element) at) {
    const Real prior = gather(given.prior, nearest_pixel(at, given.prior_width, given.prior_height));
    write(given.inverse, at, select((read(given.matched, at) < 0.0f) & is_finite(prior), prior, read(given.inverse, at)));
}

INLINE Vec3 unprojected(IN_ARRAY(float, to_world, 12), Real column, Real row, Real inverse_depth) {
    return transformed(to_world, Vec3(column, row, Real(1.0f)) * reciprocal(inverse_depth));
}

// Whether one depth map agrees with a point, or sees through it.
struct Verdict {
    Mask agrees, sees_through;
    Word pixel;
    Real inverse_depth;  // the point's, from that map's camera
};

INLINE Real row_times(Floats table, uint32_t start, Vec3 p) {
    return table[start] * p.x + table[start + 1] * p.y + table[start + 2] * p.z + table[start + 3];
}

INLINE Verdict look_up(Floats all_matched, Floats maps, Words starts, uint32_t map, Vec3 position) {
    const uint32_t row = map * MAP_COLUMNS;
    const float width = maps[row + WIDTH_COLUMN], height = maps[row + HEIGHT_COLUMN];
    const Real depth = row_times(maps, row + 8, position), inverse = reciprocal(maximum(depth, Real(1e-12f)));
    const Real x = row_times(maps, row, position) * inverse, y = row_times(maps, row + 4, position) * inverse;
    const Mask in_frame = (depth > 0.0f) & (x >= 0.0f) & (x < width) & (y >= 0.0f) & (y < height);
    Verdict verdict = {in_frame, in_frame, Word(0u), inverse};
    if (!any_lane(in_frame)) return verdict;

    verdict.pixel = starts[map] + select(in_frame, to_word(y) * uint32_t(width) + to_word(x), Word(0u));
    const Real matched = gather(all_matched, verdict.pixel), excess = inverse - matched;
    const Real tolerance = DEPTH_TOLERANCE * inverse + maps[row + SLACK_COLUMN];
    verdict.agrees = in_frame & (matched > 0.0f) & (absolute(excess) < tolerance);
    verdict.sees_through = in_frame & (matched >= 0.0f) & (excess > CLEARLY_IN_FRONT * tolerance);
    return verdict;
}

INLINE void check_depths(IN(CheckDepths) given, IN(Element) at) {
    const Real inverse = read(given.inverse, at), matched = read(given.matched, at);
    const Vec3 position = unprojected(given.to_world, to_real(at.x), Real(float(at.y)), inverse);
    const Mask exists = (matched > 0.0f) | (matched == UNMATCHED);
    Word agreeing = Word(0u), objecting = Word(0u);
    Real density = Real(0.0f);
    for (uint32_t other = 0; other < given.other_count && any_lane(exists); ++other) {
        const uint32_t map = given.others[other];
        const Verdict verdict = look_up(given.all_matched, given.maps, given.starts, map, position);
        const Real own = verdict.inverse_depth * verdict.inverse_depth * given.maps[map * MAP_COLUMNS + FOCAL_AREA_COLUMN];
        agreeing += select(verdict.agrees, Word(1u), Word(0u));
        objecting += select(verdict.sees_through, Word(1u), Word(0u));
        density += select(verdict.agrees, own, Real(0.0f));
    }
    Word support = select(agreeing == objecting, Word(SUPPORT_DOUBTFUL), Word(SUPPORT_NONE));
    support = select(agreeing > objecting, Word(SUPPORT_CONFIRMED), support);
    support = select((agreeing > 2u * objecting) & (matched > 0.0f), Word(SUPPORT_SURE), support);
    write(given.support, at, select(exists, support, Word(SUPPORT_NONE)));
    write(given.coverage, at, 1.0f + select(exists, density, Real(0.0f)) / (inverse * inverse * given.focal_area));
}

INLINE Vec3 read_planes(Floats planes, IN(Element) at) {
    return Vec3(read(planes, at, 0), read(planes, at, at.width), read(planes, at, 2 * at.width));
}

INLINE void pick_two_views(IN(PickTwoViews) given, IN(Element) at) {
    const Vec3 position = read_planes(given.positions, at);
    Word first = Word(0xFFFFFFFFu), second = first, first_lot = Word(0u), second_lot = first_lot;
    for (uint32_t map = 0; map < given.map_count; ++map) {
        const Verdict verdict = look_up(given.all_matched, given.maps, given.starts, map, position);
        const Word lot = select(verdict.agrees, hashed(at.x, map), Word(0u));
        second = select(lot > first_lot, first, select(lot > second_lot, verdict.pixel, second));
        first = select(lot > first_lot, verdict.pixel, first);
        second_lot = greater(second_lot, lesser(lot, first_lot));
        first_lot = greater(first_lot, lot);
    }
    write(given.pixels, at, 0, first);
    write(given.pixels, at, at.width, second);
}

INLINE Vec3 normalized(Vec3 v) { return v * inverse_square_root(maximum(dot(v, v), Real(1e-30f))); }

// From the camera to a pixel's point at a depth of one.
INLINE Vec3 line_of_sight(IN_ARRAY(float, m, 12), Word column, Word row) {
    const Real x = to_real(column), y = to_real(row);
    return Vec3(m[0] * x + m[1] * y + m[2], m[4] * x + m[5] * y + m[6], m[8] * x + m[9] * y + m[10]);
}

INLINE Vec3 smooth_point(IN(DescribePoints) given, Word column, Word row) {
    return line_of_sight(given.to_world, column, row) * reciprocal(gather(given.smooth_inverse, row * given.width + column));
}

INLINE void write_vec3(FloatsOut planes, IN(Element) at, uint32_t first, Vec3 value) {
    write(planes, at, first * at.width, value.x);
    write(planes, at, (first + 1) * at.width, value.y);
    write(planes, at, (first + 2) * at.width, value.z);
}

INLINE void describe_points(IN(DescribePoints) given, IN(Element) at) {
    const Word pixel = read(given.pixels, at), row = pixel / given.width, column = pixel - row * given.width;
    const Word left = greater(column, Word(1u)) - 1u, right = lesser(column + 1u, Word(given.width - 1));
    const Word above = greater(row, Word(1u)) - 1u, below = lesser(row + 1u, Word(given.height - 1));
    const Vec3 across = normalized(smooth_point(given, right, row) - smooth_point(given, left, row));
    const Vec3 down = normalized(smooth_point(given, column, below) - smooth_point(given, column, above));
    const Vec3 normal = normalized(cross(down, across)), sight = normalized(line_of_sight(given.to_world, column, row));
    const Real cosine = absolute(dot(normal, sight)), inverse = gather(given.inverse, pixel);
    const Mask is_step = cosine < EDGE_ON;
    const Real density = inverse * inverse * given.focal_area * select(is_step, Real(1.0f), cosine);
    const uint32_t plane = given.width * given.height;
    const Vec3 levels = Vec3(to_real(gather(given.colors, pixel)), to_real(gather(given.colors, pixel + plane)),
                             to_real(gather(given.colors, pixel + 2 * plane)));

    write_vec3(given.points, at, 0, unprojected(given.to_world, to_real(column), to_real(row), inverse));
    write_vec3(given.points, at, 3,
               Vec3(select(is_step, sight.x, normal.x), select(is_step, sight.y, normal.y), select(is_step, sight.z, normal.z)));
    write_vec3(given.points, at, 6, levels * Real(1.0f / 255.0f));
    write(given.points, at, 9 * at.width, reciprocal(density * gather(given.coverage, pixel)));
}

INLINE void weigh_points(IN(WeighPoints) given, IN(Element) at) {
    const Word support = read(given.support, at);
    const Real detail = given.detail_gain * square_root(read(given.energies, at)) + PLAIN_DETAIL;
    const Vec3 position = unprojected(given.to_world, to_real(at.x), Real(float(at.y)), read(given.inverse, at));
    Real weight = raised(detail, given.detail_power) * raised(read(given.coverage, at), -given.coverage_power);
    weight *= select(support >= SUPPORT_CONFIRMED, Real(1.0f), Real(given.doubt_weight));
    weight *= select(is_in_box(given.to_cube, position), Real(1.0f), Real(given.outside_weight));
    weight = select(support == SUPPORT_NONE, Real(0.0f), weight);
    // The R2 sequence (Roberts 2018), in 32-bit fractions: the pixels under any threshold are evenly spread.
    const Word dither = at.x * 0xC13FA9A9u + (at.y + given.map_number) * 0x91E10DA5u;
    write(given.weights, at, weight);
    write(given.priorities, at, weight / maximum(to_real(dither >> 8) * (1.0f / 16777216.0f), Real(1e-6f)));
}
