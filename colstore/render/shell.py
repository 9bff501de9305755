"""Commands that can be pasted into a shell, whatever the names in them."""

import os
import shlex
from collections.abc import Iterable, Sequence

from colstore.render.terminal import printable, width


def quote(word: str) -> str:
    """`word` as one shell word. Control characters are spelled out, in $'...'."""
    if printable(word) == word:
        return shlex.quote(word)
    spelled = (
        chr(byte) if 0x20 <= byte < 0x7F and chr(byte) not in "'\\!" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelled)}'"


def path_word(path: str) -> str:
    """A path that cannot be taken for a flag."""
    return f"./{path}" if path.startswith("-") else path


def name_list(names: Iterable[str]) -> str:
    """Names as the flags take them: between commas, and in backquotes where they need it."""
    return ",".join(
        name if name.isidentifier() else "`" + name.replace("`", "``") + "`" for name in names
    )


def command_lines(phrases: Sequence[Sequence[str]], room: float) -> list[str]:
    """The command in lines of `room` cells where it can be. A phrase's words stay together."""
    lines = [""]
    for phrase in phrases:
        text = " ".join(map(quote, phrase))
        if not lines[-1]:
            lines[-1] = text
        elif width(f"{lines[-1]} {text} \\") <= room:
            lines[-1] += f" {text}"
        else:
            lines[-1] += " \\"
            lines.append(f"  {text}")
    return lines
