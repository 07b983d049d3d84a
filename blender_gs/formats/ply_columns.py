"""The names that the standard and the compressed PLY share."""

from .refusals import Note, kept_coefficients


def rest_names(coefficient_count: int) -> list[str]:
    """The higher SH's columns as a file has them: by channel, then coefficient."""
    return [f"f_rest_{index}" for index in range(3 * (coefficient_count - 1))]


def rest_by_coefficient(columns: list[str], note: Note) -> list[str]:
    """The higher SH's columns to read, in the order of `Splats.sh`."""
    stored = sum(name.startswith("f_rest_") for name in columns)
    if stored not in (0, 9, 24, 45, 72):
        raise ValueError(f"it has {stored} f_rest properties; SH degrees 0 to 4 have 0, 9, 24, 45 or 72")
    kept = range(kept_coefficients(stored // 3 + 1, note) - 1)
    return [f"f_rest_{channel * stored // 3 + index}" for index in kept for channel in range(3)]
