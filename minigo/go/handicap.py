"""The standard places of handicap stones, as GTP defines them."""

from minigo.errors import InputError


def max_stones(board_size: int) -> int:
    if board_size < 7:
        return 0
    return 4 if board_size == 7 or board_size % 2 == 0 else 9


def fixed(board_size: int, stones: int) -> list[int]:
    """Their actions."""
    if not 2 <= stones <= max_stones(board_size):
        raise InputError("invalid number of stones")
    near = 2 if board_size < 13 else 3
    middle, far = board_size // 2, board_size - 1 - near
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    has_centre = stones > 4 and stones % 2 == 1
    points = (corners + sides)[: stones - has_centre] + [(middle, middle)] * has_centre
    return [row * board_size + col for row, col in points]
