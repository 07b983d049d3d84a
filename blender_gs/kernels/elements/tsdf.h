// Asking a stack of depth maps about points. The fusion is that of Curless and Levoy 1996.

// The result of projecting a point into one depth map.
struct MapSample {
    Mask inside;
    Real depth;      // the point's
    Real clearance;  // how far the point lies before the map's surface
    Real facing;     // the cosine between that surface's normal and the view; near zero at an object's edge
    Real footprint;  // the size of a pixel at the point
    Word corner;     // the top left of the four pixels around the point
    Real across, down;
};

INLINE Real bilinear(Real top_left, Real top_right, Real bottom_left, Real bottom_right, IN(MapSample) place) {
    const Real top = top_left + (top_right - top_left) * place.across;
    return top + (bottom_left + (bottom_right - bottom_left) * place.across - top) * place.down;
}

INLINE Real pose_row(IN_ARRAY(float, view, VIEW_FLOATS), int row, Vec3 point) {
    return point.x * view[4 * row] + point.y * view[4 * row + 1] + point.z * view[4 * row + 2] + view[4 * row + 3];
}

INLINE MapSample locate(IN_ARRAY(float, view, VIEW_FLOATS), uint32_t start, Vec3 point) {
    const float width = view[16], height = view[17], near_depth = view[18], perspective = view[19];
    MapSample place;
    place.depth = pose_row(view, 2, point);
    const Real spread = maximum(place.depth, Real(near_depth)) * perspective + (1.0f - perspective);
    const Real column = pose_row(view, 0, point) * reciprocal(spread) * view[12] + (view[14] - 0.5f);
    const Real row = pose_row(view, 1, point) * reciprocal(spread) * view[13] + (view[15] - 0.5f);
    place.inside = (place.depth > near_depth) & (column >= 0.0f) & (column < width - 1.0f) & (row >= 0.0f) &
                   (row < height - 1.0f);
    const Real left = select(place.inside, round_down(column), Real(0.0f));
    const Real top = select(place.inside, round_down(row), Real(0.0f));
    place.corner = to_word(top) * uint32_t(width) + to_word(left) + start;
    place.across = select(place.inside, column - left, Real(0.0f));
    place.down = select(place.inside, row - top, Real(0.0f));
    place.footprint = spread * (1.0f / view[12]);
    place.clearance = Real(0.0f);
    place.facing = Real(0.0f);
    return place;
}

INLINE void measure(INOUT(MapSample) place, Pair top, Pair bottom) {
    place.clearance = bilinear(top.first, top.second, bottom.first, bottom.second, place) - place.depth;
    const Real per_pixel = 0.5f * reciprocal(place.footprint);
    const Real slope_x = minimum(absolute(top.second - top.first + (bottom.second - bottom.first)) * per_pixel, Real(1e4f));
    const Real slope_y = minimum(absolute(bottom.first - top.first + (bottom.second - top.second)) * per_pixel, Real(1e4f));
    place.facing = inverse_square_root(1.0f + slope_x * slope_x + slope_y * slope_y);
}

// The first pass takes the views' weighted mean. Each later one gives less weight to the views that disagree with
// the last, which tends to their median (Weiszfeld's method): one view may look through a glossy or thin surface.
INLINE void fuse_depths(IN(FuseDepths) given, IN(Element) at) {
    const uint32_t count = at.width;
    const Vec3 point = {read(given.points, at), read(given.points, at, count), read(given.points, at, 2 * count)};
    const Real least_truncation = read(given.points, at, 3 * count), zero = Real(0.0f);
    Real estimate = zero, voters = zero, hidden = zero;
    for (uint32_t round = 0; round <= given.reweightings; ++round) {
        Real sum = zero, weights = zero;
        voters = zero;
        hidden = zero;
        for (uint32_t index = 0; index < given.view_count; ++index) {
            float view[VIEW_FLOATS];
            UNROLL
            for (uint32_t k = 0; k < VIEW_FLOATS; ++k) view[k] = given.views[index * VIEW_FLOATS + k];
            MapSample place = locate(view, given.starts[index], point);
            if (!any_lane(place.inside)) continue;
            measure(place, gather_pair(given.depths, place.corner), gather_pair(given.depths, place.corner + uint32_t(view[16])));
            const Real truncation = maximum(least_truncation, place.depth * given.truncation);
            // Seen at a slant, a point is nearer to the surface than it is along the ray.
            const Real vote = minimum(place.clearance * maximum(place.facing, Real(0.4f)) * reciprocal(truncation), Real(1.0f));
            // The further a point lies behind the surface, the more likely it has come out of the other side.
            Real trust = clamp(1.5f + 1.5f * vote, select(vote > -3.0f, Real(given.hidden_trust), zero), Real(1.0f));
            // A view that just misses an object says "far outside" of a point at its edge, which would erode it.
            trust = select(vote < 1.0f, trust, Real(given.free_trust));
            trust = select(place.inside, trust * place.facing * place.facing, zero);
            Real weight = trust * reciprocal(place.footprint);
            if (round > 0) weight = weight * reciprocal(0.15f + absolute(vote - estimate));
            sum += weight * maximum(vote, Real(-1.0f));
            weights += weight;
            voters += trust;
            hidden += select(place.inside & (vote < 0.0f), Real(1.0f), zero);
        }
        estimate = sum * reciprocal(maximum(weights, Real(1e-30f)));
    }
    write(given.field, at, estimate);
    write(given.field, at, count, voters);
    write(given.field, at, 2 * count, hidden);
}

INLINE Real color_channel(Word pixel, uint32_t channel) { return to_real((pixel >> (8u * channel)) & 255u); }

// The views that resolve the surface best count far more than the others, which keeps the texture sharp.
INLINE void blend_colors(IN(BlendColors) given, IN(Element) at) {
    const uint32_t count = at.width;
    const Vec3 point = {read(given.points, at), read(given.points, at, count), read(given.points, at, 2 * count)};
    const Vec3 normal = {read(given.points, at, 3 * count), read(given.points, at, 4 * count), read(given.points, at, 5 * count)};
    const Real inverse_tolerance = reciprocal(read(given.points, at, 6 * count));
    Real sums[4];
    UNROLL
    for (uint32_t k = 0; k < 4; ++k) sums[k] = read(given.sums, at, k * count);
    for (uint32_t index = 0; index < given.view_count; ++index) {
        float view[VIEW_FLOATS];
        UNROLL
        for (uint32_t k = 0; k < VIEW_FLOATS; ++k) view[k] = given.views[index * VIEW_FLOATS + k];
        MapSample place = locate(view, given.starts[index], point);
        if (!any_lane(place.inside)) continue;
        const Word below = place.corner + uint32_t(view[16]);
        measure(place, gather_pair(given.depths, place.corner), gather_pair(given.depths, below));

        const Vec3 sight = {pose_row(view, 0, point), pose_row(view, 1, point), place.depth};
        const Vec3 turned = {pose_row(view, 0, normal) - view[3], pose_row(view, 1, normal) - view[7], pose_row(view, 2, normal) - view[11]};
        const Real cosine = maximum(-dot(sight, turned) * inverse_square_root(dot(sight, sight) + 1e-30f), Real(0.05f));
        const Real resolution = minimum(cosine * given.unit * reciprocal(place.footprint), Real(100.0f));
        // A view in which something else covers the point, or lies behind it, counts only if there is no other.
        const Real miss = minimum(absolute(place.clearance) * inverse_tolerance, Real(30.0f));
        const Real agreement = reciprocal(1.0f + miss * miss * miss * miss);
        const Real weight = select(place.inside, resolution * resolution * resolution * agreement * agreement * (place.facing + 0.02f), Real(0.0f));

        const Word top_left = gather(given.colors, place.corner), top_right = gather(given.colors, place.corner + 1u);
        const Word bottom_left = gather(given.colors, below), bottom_right = gather(given.colors, below + 1u);
        UNROLL
        for (uint32_t k = 0; k < 3; ++k)
            sums[k] += weight * bilinear(color_channel(top_left, k), color_channel(top_right, k), color_channel(bottom_left, k),
                                         color_channel(bottom_right, k), place);
        sums[3] += weight;
    }
    UNROLL
    for (uint32_t k = 0; k < 4; ++k) write(given.sums, at, k * count, sums[k]);
}
