"""mask and its relatives, which hide the letters and digits of strings."""

import pyarrow as pa
import pyarrow.compute as pc

from colstore.expr.compute.strings import translate

_CLASSES = (r"\p{Lu}", r"\p{Ll}", r"\p{Nd}")


def mask(texts: pa.Array, upper: str = "X", lower: str = "x", digit: str = "n") -> pa.Array:
    # Each class first becomes a member of itself, which no later class's pattern matches.
    for pattern, member in zip(_CLASSES, "Aa0", strict=True):
        texts = pc.replace_substring_regex(texts, pattern, member)

    return translate(texts, "Aa0", (upper or "X")[0] + (lower or "x")[0] + (digit or "n")[0])


def mask_part(
    from_end: bool, shows: bool, texts: pa.Array, count: int = 4, *replacements: str
) -> pa.Array:
    """Mask the first or last `count` characters; or, if it `shows` those, all the others."""
    count = max(count, 0)
    cut = (-count or 2**31) if from_end else count
    parts = [pc.utf8_slice_codeunits(texts, 0, cut), pc.utf8_slice_codeunits(texts, cut)]
    hidden = int(from_end != shows)
    parts[hidden] = mask(parts[hidden], *replacements)
    return pc.binary_join_element_wise(*parts, "")
