"""Sums of packed gradients by bin, for the rows of one leaf and the features of one tile."""

from surefit.learners.boosting.workspace import (
    PREFETCH_DISTANCE,
    SCAN_LANES,
    TALLY_STRIDE,
    TILE_WIDTH,
    Histograms,
    Tiles,
)
from surefit.runtime.kernel import Array, kernel, unsigned
from surefit.runtime.simd import load, prefetch, splat, store, total


@kernel(inline=True)
def _tally_rows(words: Array, rows: Array, packed: Array, tally: Array, width: int) -> None:
    """`rows` runs PREFETCH_DISTANCE past those to be added. A word holds eight features' bins."""
    row_words, last_word = unsigned(1 + (width > 8)), unsigned(width > 8)
    for position in range(len(rows) - PREFETCH_DISTANCE):
        ahead, row = rows[unsigned(position + PREFETCH_DISTANCE)], rows[unsigned(position)]
        prefetch(words, ahead * row_words)
        prefetch(packed, ahead)
        sums, low, high = packed[row], words[row * row_words], words[row * row_words + last_word]
        for lane in range(width):
            bin_ = (low if lane < 8 else high) >> unsigned(lane % 8 * 8) & unsigned(255)
            tally[unsigned(lane * TALLY_STRIDE) + bin_] += sums


@kernel
def tally_dense(
    tiles: Tiles, tile: int, order: Array, spans: Array, leaf: int, packed: Array, tally: Array
) -> None:
    """Add the leaf's rows in the shards of `spans` to `tally`, at TALLY_STRIDE cells a feature.

    Lanes past the tile's last feature gather sums that nobody reads, and are cleared here.
    """
    width, words = tiles.first_features[tile + 1] - tiles.first_features[tile], tiles.words[tile]
    for shard in range(len(spans)):
        rows = order[spans[shard, leaf, 0] : spans[shard, leaf, 1] + PREFETCH_DISTANCE]
        # Each call is compiled for its constant width, which makes this, the hottest loop, a
        # quarter faster.
        if width > 14:
            _tally_rows(words, rows, packed, tally, 16)
        elif width > 12:
            _tally_rows(words, rows, packed, tally, 14)
        elif width > 10:
            _tally_rows(words, rows, packed, tally, 12)
        elif width > 8:
            _tally_rows(words, rows, packed, tally, 10)
        elif width > 6:
            _tally_rows(words, rows, packed, tally, 8)
        elif width > 4:
            _tally_rows(words, rows, packed, tally, 6)
        else:
            _tally_rows(words, rows, packed, tally, 4)
    for lane in range(width, TILE_WIDTH):
        tally[lane * TALLY_STRIDE] = 0


@kernel
def collect_groups(
    tiles: Tiles, histograms: Histograms, search: int, tile: int, tally: Array
) -> None:
    """Move what each group of shards has tallied into `tally`."""
    first = tiles.first_features[tile]
    for group in range(len(tiles.group_tallies)):
        part = tiles.group_tallies[group, search, tile]
        for feature in range(first, tiles.first_features[tile + 1]):
            start = (feature - first) * TALLY_STRIDE
            for at in range(start, start + histograms.n_bins[feature], SCAN_LANES):
                store(tally, at, load(tally, at, SCAN_LANES) + load(part, at, SCAN_LANES))
                store(part, at, splat(0, SCAN_LANES))


@kernel
def tally_sparse(
    starts: Array, cells: Array, order: Array, spans: Array, leaf: int, packed: Array, tally: Array
) -> None:
    """Add the leaf's stored cells to `tally`, which is laid out as a histogram."""
    for shard in range(len(spans)):
        for position in range(unsigned(spans[shard, leaf, 0]), unsigned(spans[shard, leaf, 1])):
            row = unsigned(order[position])
            sums = packed[row]
            for cell in range(unsigned(starts[row]), unsigned(starts[row + unsigned(1)])):
                tally[cells[cell]] += sums


@kernel(inline=True)
def clear(tally: Array) -> None:
    for at in range(0, len(tally), SCAN_LANES):
        store(tally, at, splat(0, SCAN_LANES))


@kernel
def accumulate_dense(tally: Array, offsets: Array, is_alive: Array, cumulative: Array) -> None:
    """Move a tile's tally into running sums, leaving it zero for its next use."""
    for lane in range(len(offsets) - 1):
        source, running = lane * TALLY_STRIDE, 0
        for start in range(offsets[lane], offsets[lane + 1], SCAN_LANES):
            if is_alive[lane]:
                for step in range(SCAN_LANES):
                    running += tally[unsigned(source + step)]
                    cumulative[unsigned(start + step)] = running
            store(tally, source, splat(0, SCAN_LANES))
            source += SCAN_LANES


@kernel
def move_dense(tally: Array, offsets: Array, into: Array) -> None:
    """Add a tile's tally to a histogram, leaving it zero for its next use."""
    for lane in range(len(offsets) - 1):
        source = lane * TALLY_STRIDE
        for start in range(offsets[lane], offsets[lane + 1], SCAN_LANES):
            store(into, start, load(into, start, SCAN_LANES) + load(tally, source, SCAN_LANES))
            store(tally, source, splat(0, SCAN_LANES))
            source += SCAN_LANES


@kernel
def accumulate_sparse(
    zero_bins: Array, leaf_sums: int, offsets: Array, is_alive: Array, cumulative: Array
) -> None:
    """Turn the tally of stored cells into running sums, in place. The rest of the leaf is zeros."""
    for feature in range(len(offsets) - 1):
        if is_alive[feature]:
            starts, running = range(offsets[feature], offsets[feature + 1], SCAN_LANES), 0
            for start in starts:
                running += total(load(cumulative, start, SCAN_LANES))
            cumulative[offsets[feature] + zero_bins[feature]] += leaf_sums - running
            is_alive[feature], running = running != 0, 0
            for start in starts:
                for step in range(SCAN_LANES):
                    running += cumulative[unsigned(start + step)]
                    cumulative[unsigned(start + step)] = running


@kernel(inline=True)
def subtract(parent: Array, child: Array) -> None:
    """Turn a parent's running sums into those of the child's sibling."""
    for at in range(0, len(parent), SCAN_LANES):
        store(parent, at, load(parent, at, SCAN_LANES) - load(child, at, SCAN_LANES))
