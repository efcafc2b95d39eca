"""Whole blocks of a trace that are missing, repeated or out of place, and a beginning that is lost."""

import random
import struct
from pathlib import Path

import pytest

from harness import calls, problems, report

KERNELS = 100_000
HEADER, BLOCK_HEADER = 16, 48
EVENTS, END = 2, 4


@pytest.fixture
def parts(make_trace):
    """The file's header, and its blocks, as docs/file-format.md lays them out."""
    data = Path(make_trace(f"stream s 1\nkernel s 0 5 k repeat={KERNELS} every=10")).read_bytes()
    blocks, at = [], HEADER
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at + 8)
        blocks.append(data[at : at + BLOCK_HEADER + size])
        at += BLOCK_HEADER + size
    assert sum(map(events_in, blocks)) == KERNELS and blocks[-1][4] == END
    return data[:HEADER], blocks


def events_in(block):
    return struct.unpack_from("<I", block, 12)[0] if block[4] == EVENTS else 0


def read(*pieces):
    Path("damaged.gpuline").write_bytes(b"".join(pieces))
    result = report("damaged.gpuline", "kernels")
    return sum(calls(result["kernels"]).values()), problems(result), result["health"]["complete"]


def test_any_missing_block_shows(parts):
    header, blocks = parts
    for index, block in enumerate(blocks):
        count, found, complete = read(header, *blocks[:index], *blocks[index + 1 :])
        assert not complete and ("cut_short" if block[4] == END else "missing_block") in found
        assert not events_in(block) or count == KERNELS - events_in(block)


def test_a_repeated_block_shows_and_counts_once(parts):
    header, blocks = parts
    for block in blocks[:-1]:
        assert read(header, *blocks[:-1], block, blocks[-1]) == (KERNELS, {"repeated_block": 1}, False)


def test_a_repeated_block_does_not_hide_a_missing_one(parts):
    header, blocks = parts
    first, second = [block for block in blocks if events_in(block)][:2]
    count, found, _ = read(header, *(first if block is second else block for block in blocks))
    assert (count, found) == (KERNELS - events_in(second), {"repeated_block": 1, "missing_block": 1})


def test_blocks_in_another_order_are_all_read(parts):
    header, blocks = parts
    shuffled = random.Random(1).sample(blocks[:-1], len(blocks) - 1)
    assert read(header, *shuffled, blocks[-1]) == (KERNELS, {}, True)


@pytest.mark.parametrize("lost", [1, HEADER, 200])
def test_a_lost_beginning_leaves_the_other_blocks(parts, lost):
    header, blocks = parts
    at, whole = HEADER, 0
    for block in blocks:
        whole += events_in(block) * (at >= lost)
        at += len(block)
    count, found, complete = read(bytes(lost), b"".join([header, *blocks])[lost:])
    assert (count, "damaged_block" in found, complete) == (whole, True, False) and whole > KERNELS / 2
