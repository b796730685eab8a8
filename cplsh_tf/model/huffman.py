"""The tree of hierarchical softmax."""

import heapq

import numpy as np


def huffman_paths(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each leaf, its inner nodes (int32) and its turns (int8: ±1, or 0 as padding), both `[leaves, depth]`."""
    leaves = len(counts)
    # A floor keeps vertices that are hardly ever visited from making the tree, and so every path, deep.
    heap = list(zip(np.maximum(counts, counts.mean() / 8 + 1e-30).tolist(), range(leaves), strict=True))
    heapq.heapify(heap)
    root = 2 * leaves - 2
    parent, turn = np.full(root + 1, root, np.int32), np.zeros(root + 1, np.int8)
    for node in range(leaves, root + 1):
        (left_count, left), (right_count, right) = heapq.heappop(heap), heapq.heappop(heap)
        parent[left] = parent[right] = node
        turn[left], turn[right] = 1, -1
        heapq.heappush(heap, (left_count + right_count, node))
    at: np.ndarray = np.arange(leaves)
    nodes, turns = [], []
    while (at != root).any():
        turns.append(turn[at])
        at = parent[at]
        nodes.append(at - leaves)
    return np.stack(nodes, 1), np.stack(turns, 1)
