// What training assumes of a scene beyond what its photos show.
#include "common.h"
#include "splat_words.h"

constexpr float SKY_LEVELS = 14.0f;  // how far a pixel of sky may differ from one nearby
// Both are shares of a splat's depth.
constexpr float PLANE_REACH = 0.12f;  // a splat this near to a plane belongs on it
constexpr float FLAT = 0.001f;        // the thickness of one that lies there

INLINE void reward_coverage(IN(RewardCoverage) given, IN(Element) at) {
    Real gradient = Real(-given.reward);
    if (given.has_mask != 0) gradient = select(read(given.mask, at) > 0u, gradient, Real(0.0f));
    write(given.gradient, at, gradient);
}

INLINE void reward_solidity(IN(RewardSolidity) given, IN(Element) at) {
    Real content = gather(given.contents, nearest_pixel(at, given.width, given.height));
    if (given.has_mask != 0) content = select(read(given.mask, at) > 0u, content, Real(UNSURE));
    const Mask is_solid = content == SOLID;
    Mask is_sky = content >= 0.0f;
    if (any_lane(is_sky)) {
        const Word cell = to_word(maximum(content, Real(0.0f))), row = cell / given.width, column = cell - row * given.width;
        const Word x = to_word((to_real(column) + 0.5f) * (float(at.width) / float(given.width)));
        const Word y = to_word((to_real(row) + 0.5f) * (float(at.height) / float(given.height)));
        for (uint32_t channel = 0; channel < 3; ++channel) {
            const uint32_t plane = channel * at.width * at.height;
            const Real sky = to_real(gather(given.photo, plane + y * at.width + x));
            is_sky = is_sky & (absolute(to_real(read(given.photo, at, plane + at.row)) - sky) < SKY_LEVELS);
        }
    }
    write(given.gradient, at, select(is_sky, Real(given.penalty), select(content == UNSURE, Real(0.0f), Real(-given.reward))));
    write(given.narrowed_mask, at, select(is_solid, Word(255u), Word(0u)));
}

INLINE Real own_value(WordsOut parameters, IN(Element) at, uint32_t word) {
    return as_real(read(parameters, at, block_row(at, word, SPLAT_WORDS)));
}

INLINE Vec3 own_vec3(WordsOut parameters, IN(Element) at, uint32_t word) {
    return Vec3(own_value(parameters, at, word), own_value(parameters, at, word + 1), own_value(parameters, at, word + 2));
}

INLINE void change_value(WordsOut parameters, IN(Element) at, uint32_t word, Real change, Mask chosen) {
    const Real value = own_value(parameters, at, word);
    write(parameters, at, block_row(at, word, SPLAT_WORDS), as_word(select(chosen, value + change, value)));
}

INLINE void change_vec3(WordsOut parameters, IN(Element) at, uint32_t word, Vec3 change, Mask chosen) {
    change_value(parameters, at, word, change.x, chosen);
    change_value(parameters, at, word + 1, change.y, chosen);
    change_value(parameters, at, word + 2, change.z, chosen);
}

INLINE Real projected(Floats matrices, uint32_t start, Vec3 p) {
    return matrices[start] * p.x + matrices[start + 1] * p.y + matrices[start + 2] * p.z + matrices[start + 3];
}

INLINE Vec3 normal_of(Floats planes, Word number) {
    return Vec3(gather(planes, 4u * number), gather(planes, 4u * number + 1u), gather(planes, 4u * number + 2u));
}

INLINE Real height_above(Floats planes, Word number, Vec3 position) {
    return dot(normal_of(planes, number), position) - gather(planes, 4u * number + 3u);
}

// A step of gradient descent on the splat's variance along the normal, by its rotation and by its log scales.
INLINE void flatten(IN(FollowGuides) given, IN(Element) at, Vec3 normal, Real depth, Mask chosen) {
    const Real w = own_value(given.parameters, at, ROTATION_WORD);
    const Vec3 axis = own_vec3(given.parameters, at, ROTATION_WORD + 1);
    const Vec3 turn = cross(normal, axis) * (2.0f / maximum(w * w + dot(axis, axis), Real(1e-24f)));
    const Vec3 local = normal + turn * w + cross(turn, axis);  // the normal, along the splat's own axes
    const Vec3 logs = own_vec3(given.parameters, at, LOG_SCALE_WORD);
    const Vec3 variances = Vec3(exponential(2.0f * logs.x), exponential(2.0f * logs.y), exponential(2.0f * logs.z));
    const Vec3 spread = Vec3(variances.x * local.x, variances.y * local.y, variances.z * local.z);
    const Real greatest = maximum(maximum(variances.x, variances.y), maximum(variances.z, Real(1e-30f)));
    const Vec3 half_turn = cross(local, spread) * (0.5f * given.pull / greatest);
    change_value(given.parameters, at, ROTATION_WORD, -dot(axis, half_turn), chosen);
    change_vec3(given.parameters, at, ROTATION_WORD + 1, half_turn * w + cross(axis, half_turn), chosen);

    // Only the axis that points out of the plane shrinks much, so the splat covers as much of it as before.
    const Vec3 shares = Vec3(local.x * local.x, local.y * local.y, local.z * local.z);
    const Real shrink = select(dot(spread, local) > FLAT * FLAT * depth * depth, Real(-given.pull), Real(0.0f));
    const Vec3 change = Vec3(shares.x * shares.x, shares.y * shares.y, shares.z * shares.z) * shrink;
    change_vec3(given.parameters, at, LOG_SCALE_WORD, change, chosen);
}

INLINE void follow_guides(IN(FollowGuides) given, IN(Element) at) {
    const Vec3 position = own_vec3(given.parameters, at, POSITION_WORD);
    Real objections = Real(0.0f), plane_depth = Real(0.0f), plane_votes = Real(0.0f);
    Word plane = Word(NO_PLANE);
    for (uint32_t asked = 0; asked < given.maps_asked; ++asked) {
        const uint32_t map = (given.first_map + asked * given.map_count / given.maps_asked) % given.map_count;
        const Real depth = projected(given.projections, 12 * map + 8, position), inverse = reciprocal(maximum(depth, Real(1e-12f)));
        const Real x = projected(given.projections, 12 * map, position) * inverse;
        const Real y = projected(given.projections, 12 * map + 4, position) * inverse;
        const Mask in_frame = (depth > 0.0f) & (x >= 0.0f) & (x < float(given.width)) & (y >= 0.0f) & (y < float(given.height));
        if (!any_lane(in_frame)) continue;
        const Word cell = select(in_frame, (map * given.height + to_word(y)) * given.width + to_word(x), Word(0u));
        objections += select(in_frame & (inverse > gather(given.clearances, cell)), Real(1.0f), Real(0.0f));
        plane_votes -= select(in_frame, Real(1.0f), Real(0.0f));
        const Word number = gather(given.plane_numbers, cell);
        const Mask has_plane = in_frame & (number != NO_PLANE);
        if (!any_lane(has_plane)) continue;
        const Mask is_near = has_plane & (absolute(height_above(given.planes, number, position)) < PLANE_REACH * depth);
        plane_votes += select(is_near, Real(2.0f), Real(0.0f));
        plane = select(is_near, number, plane);
        plane_depth = select(is_near, depth, plane_depth);
    }
    change_value(given.parameters, at, OPACITY_WORD, -given.fade * objections, objections > 0.0f);
    const Mask lies_down = plane_votes > 0.0f;
    if (!any_lane(lies_down)) return;
    const Vec3 normal = normal_of(given.planes, plane);
    const Real drop = -given.pull * height_above(given.planes, plane, position);
    change_vec3(given.parameters, at, POSITION_WORD, normal * drop, lies_down);
    flatten(given, at, normal, plane_depth, lies_down);
}

INLINE void limit_shapes(IN(LimitShapes) given, IN(Element) at) {
    const Vec3 logs = own_vec3(given.parameters, at, LOG_SCALE_WORD);
    const Real longest = maximum(maximum(logs.x, logs.y), logs.z);
    const Real middle = maximum(minimum(logs.x, logs.y), minimum(maximum(logs.x, logs.y), logs.z));
    // The longest scale gives what the middle one takes, so that the splat keeps its area.
    const Real excess = 0.5f * (longest - middle - given.most_stretch);
    if (any_lane(excess > 0.0f)) {
        const Vec3 change = Vec3(select(logs.x == longest, -excess, select(logs.x == middle, excess, Real(0.0f))),
                                 select(logs.y == longest, -excess, select(logs.y == middle, excess, Real(0.0f))),
                                 select(logs.z == longest, -excess, select(logs.z == middle, excess, Real(0.0f))));
        change_vec3(given.parameters, at, LOG_SCALE_WORD, change, excess > 0.0f);
    }
    const Vec3 centre = Vec3(Real(given.dome_centre[0]), Real(given.dome_centre[1]), Real(given.dome_centre[2]));
    const Vec3 outward = own_vec3(given.parameters, at, POSITION_WORD) - centre;
    const Real distance = square_root(dot(outward, outward));
    const Mask is_sky = distance > given.sky_from;
    if (!any_lane(is_sky)) return;
    const Real kept = clamp(distance, Real(given.nearest_sky), Real(given.farthest_sky));
    change_vec3(given.parameters, at, POSITION_WORD, outward * (kept / distance - 1.0f), is_sky);
}
