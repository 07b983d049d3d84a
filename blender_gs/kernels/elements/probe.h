// A kernel that uses every way to read and write, by which a back end is checked.

INLINE void add_weighted(INOUT(Real) sum, IN_ARRAY(float, weights, 3), Vec3 terms) {
    sum += dot(Vec3(Real(weights[0]), Real(weights[1]), Real(weights[2])), terms);
}

INLINE void probe(IN(Probe) given, IN(Element) at) {
    const uint32_t plane = at.width * at.height * at.depth;
    const Word place = read(given.places, at), level = read(given.levels, at);
    const Pair own = read_pair(given.values, at, 2 * at.row), other = gather_pair(given.values, place);

    Real sum = Real(given.values[at.z * at.height + at.y]);
    add_weighted(sum, given.weights, Vec3(own.first, own.second, other.second));
    write(given.results, at, sum);
    write(given.results, at, plane + at.row, read_clamped(given.values, at, at.row, given.shift, at.width));
    write(given.results, at, 2 * plane + at.row, gather(given.values, place) - other.first + to_real(gather(given.levels, place)));
    write(given.results, at, 3 * plane + at.row, low_half(pack_halves(exponential(own.first), own.second)));

    scatter(given.scattered, place, at.index, (own.first > given.threshold) & !is_nan(own.second));
    write(given.inverted, at, 255u - level);
    count_up(given.histogram, at, level % PROBE_COUNTERS, at.x);
}
