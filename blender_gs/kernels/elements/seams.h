// Where the blocks of a large scene meet.
#include "splat_words.h"

constexpr float LN_2 = 0.69314718f;

INLINE Real own_value(IN(NarrowAtWalls) given, IN(Element) at, uint32_t word) {
    return as_real(read(given.parameters, at, block_row(at, word, SPLAT_WORDS)));
}

INLINE void narrow_at_walls(IN(NarrowAtWalls) given, IN(Element) at) {
    const Real x = own_value(given, at, POSITION_WORD), y = own_value(given, at, POSITION_WORD + 1);
    const Real z = own_value(given, at, POSITION_WORD + 2);
    Real inside = Real(1e30f);
    for (uint32_t wall = 0; wall < 4 * WALLS; wall += 4)
        inside = minimum(inside, x * given.walls[wall] + y * given.walls[wall + 1] + z * given.walls[wall + 2] + given.walls[wall + 3]);
    const Vec3 offset = {x - given.centre[0], y - given.centre[1], z - given.centre[2]};
    const Real margin = maximum(Real(given.margin), (square_root(dot(offset, offset)) - given.radius) * given.widening);
    const Real limit = LN_2 * log_two((absolute(inside) + margin) / given.sigmas);
    for (uint32_t word = LOG_SCALE_WORD; word < ROTATION_WORD; ++word) {
        const Real log_scale = own_value(given, at, word);
        write(given.parameters, at, block_row(at, word, SPLAT_WORDS), as_word(select(log_scale > limit, limit, log_scale)));
    }
}
