// Which splats stay, which grow, and the shapes of their children.
#include "common.h"
#include "splat_words.h"

constexpr float OPACITY_POWER = 0.5f, VIEWS_POWER = -0.2f, RADIUS_POWER = 0.7f;
constexpr float LARGEST_RADIUS = 1000.0f;  // in pixels; a splat just before the lens has any radius
constexpr float LEAST_NEED = 1e-30f;

INLINE Real largest(Vec3 v) { return maximum(maximum(v.x, v.y), v.z); }

INLINE Mask is_worth_keeping(Words parameters, Word splat, float least_logit) {
    const Vec3 sum = parameter_vec3(parameters, splat, POSITION_WORD) + parameter_vec3(parameters, splat, LOG_SCALE_WORD);
    return (parameter(parameters, splat, OPACITY_WORD) >= least_logit) & is_finite(sum.x + sum.y + sum.z);
}

INLINE Real view_count(Floats statistics, Word splat) { return maximum(statistic(statistics, splat, VIEW_COUNT_WORD), Real(1.0f)); }

INLINE void rate_by_gradient(IN(RateByGradient) given, IN(Element) at) {
    const Real gradient = statistic(given.statistics, at.x, GRADIENT_SUM_WORD) / view_count(given.statistics, at.x);
    const Mask grows = (gradient >= given.least_gradient) &
                       is_in_box(given.to_cube, parameter_vec3(given.parameters, at.x, POSITION_WORD));
    const Real size = largest(parameter_vec3(given.parameters, at.x, LOG_SCALE_WORD));
    const Real next_size = select(grows & (size > given.split_size), size - given.split_shrink, size);
    const Mask stays = is_worth_keeping(given.parameters, at.x, given.least_logit) & (next_size <= given.largest_size);
    write(given.stays, at, select(stays, Real(1.0f), Real(0.0f)));
    write(given.needs, at, select(stays & grows, gradient + LEAST_NEED, Real(0.0f)));
}

INLINE void rate_by_absolute_gradient(IN(RateByAbsoluteGradient) given, IN(Element) at) {
    const Real radius = clamp(statistic(given.statistics, at.x, MAX_RADIUS_WORD), Real(1.0f), Real(LARGEST_RADIUS));
    const Real inverse_opacity = 1.0f + exponential(-parameter(given.parameters, at.x, OPACITY_WORD));
    const Real need = statistic(given.statistics, at.x, ABSOLUTE_GRADIENT_SUM_WORD) * raised(inverse_opacity, -OPACITY_POWER) *
                      raised(view_count(given.statistics, at.x), VIEWS_POWER) * raised(radius, RADIUS_POWER);
    const Mask stays = is_worth_keeping(given.parameters, at.x, given.least_logit);
    write(given.stays, at, select(stays, Real(1.0f), Real(0.0f)));
    write(given.needs, at, select(stays & is_finite(need), need, Real(0.0f)));
    write(given.uselessness, at, -statistic(given.statistics, at.x, SENSITIVITY_SUM_WORD));
}

INLINE void needs_outside(IN(NeedsOutside) given, IN(Element) at) {
    const Mask is_inside = is_in_box(given.to_cube, parameter_vec3(given.parameters, at.x, POSITION_WORD));
    write(given.outside, at, select(is_inside, Real(0.0f), read(given.stays, at) * (read(given.needs, at) + LEAST_NEED)));
}

INLINE void set_vec3(WordsOut parameters, Word splat, uint32_t word, Vec3 value, Mask chosen) {
    scatter(parameters, place_of(splat, word, SPLAT_WORDS), as_word(value.x), chosen);
    scatter(parameters, place_of(splat, word + 1, SPLAT_WORDS), as_word(value.y), chosen);
    scatter(parameters, place_of(splat, word + 2, SPLAT_WORDS), as_word(value.z), chosen);
}

// Moves a splat along its own axes, by so many standard deviations, and shrinks its log scales.
INLINE void reshape(WordsOut parameters, Word splat, Vec3 deviations, Vec3 shrink, Mask chosen) {
    const Vec3 log_scale = parameter_vec3(parameters, splat, LOG_SCALE_WORD);
    const Vec3 local = Vec3(deviations.x * exponential(log_scale.x), deviations.y * exponential(log_scale.y),
                            deviations.z * exponential(log_scale.z));
    const Real w = parameter(parameters, splat, ROTATION_WORD);
    const Vec3 axis = parameter_vec3(parameters, splat, ROTATION_WORD + 1);
    const Vec3 turn = cross(axis, local) * (2.0f / maximum(w * w + dot(axis, axis), Real(1e-24f)));
    const Vec3 position = parameter_vec3(parameters, splat, POSITION_WORD) + local + turn * w + cross(axis, turn);
    set_vec3(parameters, splat, POSITION_WORD, position, chosen);
    set_vec3(parameters, splat, LOG_SCALE_WORD, log_scale - shrink, chosen);
}

INLINE void restart_adam(WordsOut moments, Word splat, Mask chosen) {
    for (uint32_t word = 0; word < SPLAT_WORDS; ++word) scatter(moments, place_of(splat, word, SPLAT_WORDS), Word(0u), chosen);
}

// Twelve uniform numbers sum to a nearly normal one, with a variance of one.
INLINE Real normal_number(Word counter, uint32_t seed) {
    Word sum = Word(0u);
    for (uint32_t draw = 0; draw < 12; ++draw) sum += hashed(hashed(counter, seed), draw) >> 16;
    return to_real(sum) * (1.0f / 65535.0f) - 6.0f;
}

INLINE void clone_or_split(IN(CloneOrSplit) given, IN(Element) at) {
    const Real side = read(given.sides, at), shrink = Real(given.split_shrink);
    if (!any_lane(side != 0.0f)) return;
    const Mask splits = (side != 0.0f) & (largest(parameter_vec3(given.parameters, at.x, LOG_SCALE_WORD)) > given.split_size);
    const Vec3 deviations = Vec3(normal_number(3u * at.x, given.seed), normal_number(3u * at.x + 1u, given.seed),
                                 normal_number(3u * at.x + 2u, given.seed));
    reshape(given.parameters, at.x, deviations, Vec3(shrink, shrink, shrink), splits);
    restart_adam(given.moments, at.x, splits | (side < 0.0f));
}

INLINE void split_longest_axis(IN(SplitLongestAxis) given, IN(Element) at) {
    const Real side = read(given.sides, at), other = Real(given.other_shrink);
    if (!any_lane(side != 0.0f)) return;
    const Vec3 log_scale = parameter_vec3(given.parameters, at.x, LOG_SCALE_WORD);
    const Real x = select(log_scale.x >= largest(log_scale), Real(1.0f), Real(0.0f));
    const Real y = select(log_scale.y >= largest(log_scale), 1.0f - x, Real(0.0f));
    const Vec3 longest = Vec3(x, y, 1.0f - x - y);
    const Vec3 shrink = Vec3(other, other, other) + longest * (given.longest_shrink - other);
    reshape(given.parameters, at.x, longest * (side * given.offset), shrink, side != 0.0f);
    restart_adam(given.moments, at.x, side != 0.0f);
}

INLINE void carry_sensitivity(IN(CarrySensitivity) given, IN(Element) at) {
    const Real carried = given.factor * statistic(given.earlier, read(given.sources, at), SENSITIVITY_SUM_WORD);
    scatter(given.statistics, place_of(at.x, SENSITIVITY_SUM_WORD, STATISTIC_WORDS), carried, at.x < at.width);
}
