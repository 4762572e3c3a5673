"""What meshio does not check in a Gmsh file."""

import re

import numpy as np

MAX_NODE_NUMBER = 99_999_999  # meshio makes a table as long as the highest
_BINARY_4 = re.compile(rb"\$MeshFormat\s+(4|4\.0|4\.1) 1 ([48])\s")


def check(data: bytes) -> list[str]:
    """Raise ValueError for a file that can't be believed, and return the faults of its mesh."""
    if data.startswith(b"$MeshFormat") and not re.search(rb"\$End\w+\s*$", data[-100:]):
        raise ValueError("its last section has no end")
    for counts in re.findall(rb"\n\$(?:Nodes|Elements)\s+(\d+) ?(\d*)[\d ]*\r?\n", data):
        if (count := int(counts[1] or counts[0])) > len(data):
            raise ValueError(f"it is too small for a section of {count:,} entries")
    if (highest := _highest_node_number(data)) > MAX_NODE_NUMBER:
        raise ValueError(f"its nodes are numbered up to {highest:,}. Renumber them")
    return _volumes_in_two_groups(data)


def _highest_node_number(data: bytes) -> int:
    """It may be 0 for any within the limit. meshio itself refuses gaps in binary version 2."""
    nodes = data[data.find(b"$Nodes") : data.find(b"$EndNodes")].partition(b"\n")[2]
    if binary := _BINARY_4.search(data):
        return _highest_in_blocks(nodes, binary[1] == b"4.1", np.dtype(f"u{int(binary[2])}"))
    return max(map(int, re.findall(rb"\n *(\d{9,})\s", nodes)), default=0)


def _highest_in_blocks(nodes: bytes, is_4_1: bool, size_t: np.dtype) -> int:
    """Version 4.1 lists a block's numbers before its points, and 4.0 each with its point."""
    point = np.dtype((float, 3))
    record = np.dtype([("number", size_t)] if is_4_1 else [("number", "u4"), ("point", point)])
    block_head = np.dtype([("entity", "i4", 3), ("count", size_t)])
    highest, at = 0, (4 if is_4_1 else 2) * size_t.itemsize
    for _ in range(np.frombuffer(nodes, size_t, 1)[0]):
        count = int(np.frombuffer(nodes, block_head, 1, at)["count"][0])
        records = np.frombuffer(nodes, record, count, at + block_head.itemsize)
        highest = max(highest, int(records["number"].max(initial=0)))
        at += block_head.itemsize + records.nbytes + is_4_1 * count * point.itemsize
    return highest


def _volumes_in_two_groups(data: bytes) -> list[str]:
    """meshio keeps only the first physical group of a volume."""
    if not re.search(rb"\$MeshFormat\s+4\.1 0 ", data):
        return []
    entities = re.search(rb"\$Entities\s+(.*?)\s+\$EndEntities", data, re.DOTALL)
    if entities is None:
        return []
    counts, *rows = (line.split() for line in entities[1].decode().splitlines())
    return [
        f"ambiguous elements: volume {row[0]} is in the physical groups "
        + " and ".join(row[8 : 8 + int(row[7])])
        for row in rows[len(rows) - int(counts[3]) :]
        if int(row[7]) > 1
    ]
