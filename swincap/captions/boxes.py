"""From a map to the box in which it gathers."""

import math

from torch import Tensor

_BOX_THRESHOLD = 0.5  # of the strongest cell


def grids_of(maps: Tensor) -> list[list[list[float]]]:
    side = math.isqrt(maps.shape[-1])
    grids: list[list[list[float]]] = maps.double().numpy().reshape(-1, side, side).round(6).tolist()
    return grids


def box_around(grid: list[list[float]], width: int, height: int) -> tuple[int, int, int, int]:
    """The pixels that hold the strongest cell and the strong cells that connect to it."""
    side, cells = len(grid), [value for row in grid for value in row]
    least = _BOX_THRESHOLD * max(cells)
    region = [divmod(cells.index(max(cells)), side)]
    strong = {divmod(cell, side) for cell, value in enumerate(cells) if value >= least} - {*region}
    for row, column in region:  # grows as it is read
        near = {(row + down, column + right) for down in (-1, 0, 1) for right in (-1, 0, 1)}
        region.extend(near & strong)
        strong -= near
    rows, columns = zip(*region, strict=True)
    return (
        min(columns) * width // side,
        min(rows) * height // side,
        -(-(max(columns) + 1) * width // side),
        -(-(max(rows) + 1) * height // side),
    )
