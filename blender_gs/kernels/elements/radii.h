// How large splats are on the screen.
#include "overlap.h"

INLINE void screen_radii(IN(ScreenRadii) given, IN(Element) at) {
    Job job = {};
    UNROLL
    for (int k = 0; k < 12; ++k) job.model.to_camera[k] = given.to_camera[k];
    job.model.antialiased = given.antialiased;
    job.view.width = given.width, job.view.height = given.height;
    job.view.fx = given.fx, job.view.fy = given.fy, job.view.cx = given.cx, job.view.cy = given.cy;
    job.view.near_depth = given.near_depth, job.view.far_depth = given.far_depth;

    const Word first = at.x / BLOCK_SPLATS * (SPLAT_WORDS * BLOCK_SPLATS) + at.x % BLOCK_SPLATS;
    SplatRow row = {};
    UNROLL
    for (uint32_t word = 0; word < SH_DC_WORD; ++word) row.words[word] = gather(given.parameters, first + word * BLOCK_SPLATS);
    const Projection projection = project(job, row);
    const Real radius = screen_radius(projection);
    write(given.radii, at, select(bin_box(job.view, projection).visible & is_finite(radius), radius, Real(0.0f)));
}
