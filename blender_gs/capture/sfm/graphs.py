"""Connected parts of graphs."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

type Indices = NDArray[np.intp]


def components(count: int, edges: NDArray[np.integer]) -> Indices:
    """For each of `count` nodes, the number of the part that `edges`, which is (n, 2), joins it to."""
    ends = tuple(edges.reshape(-1, 2).T)
    graph = coo_array((np.ones(len(ends[0]), bool), ends), shape=(count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def largest_block(edges: NDArray[np.integer]) -> set[int]:
    """Returns the largest biconnected component, which no single node's removal splits (Hopcroft and Tarjan
    1973).
    """
    neighbours: dict[int, list[int]] = {}
    for first, second in edges.tolist():
        neighbours.setdefault(first, []).append(second)
        neighbours.setdefault(second, []).append(first)
    found: dict[int, int] = {}  # when the search came to each node
    earliest: dict[int, int] = {}  # the earliest node that it, or a node below it, has an edge to
    best: set[int] = set()
    for root in neighbours:
        if root in found:
            continue
        found[root] = earliest[root] = len(found)
        path, waiting = [(root, iter(neighbours[root]), 0)], [root]
        while path:
            node, rest, start = path[-1]
            other = next(rest, None)
            if other in found:
                earliest[node] = min(earliest[node], found[other])
            elif other is not None:
                found[other] = earliest[other] = len(found)
                path.append((other, iter(neighbours[other]), len(waiting)))
                waiting.append(other)
            elif path.pop() and path:
                parent = path[-1][0]
                earliest[parent] = min(earliest[parent], earliest[node])
                if earliest[node] >= found[parent]:
                    best = max(best, {parent, *waiting[start:]}, key=len)
                    del waiting[start:]
    return best


def ranks_within(groups: NDArray[np.integer], merit: NDArray[np.floating]) -> Indices:
    """Each item's place in its own group, with 0 for the one of most merit."""
    order = np.lexsort((-merit, groups))
    ranks = np.empty(len(order), np.intp)
    ranks[order] = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return ranks
