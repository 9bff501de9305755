"""The share of the kernels' source lines that the corpus reaches."""

import ast
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from tests.fuzz import build
from tests.fuzz.campaign import CAMPAIGN, work


def _in_functions(path):
    """The numbers of the lines in functions' bodies. Any other line runs on import."""
    if path.suffix == ".pxd":
        return {n for n, line in enumerate(path.read_text().splitlines(), 1) if line[:1] == " "}
    nodes = ast.walk(ast.parse(path.read_text()))
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    return {n for each in functions for n in range(each.body[0].lineno, each.end_lineno + 1)}


def _counts(folder):
    """For each kernel, whether each of its lines that has code was run."""
    reached = defaultdict(lambda: defaultdict(bool))
    for kernel in build.kernels():
        [notes] = (folder / kernel.parent).glob(f"{kernel.stem}.*.gcno")
        listing = subprocess.check_output(
            ["llvm-cov", "gcov", "--stdout", notes], text=True, stderr=subprocess.DEVNULL
        )
        for line in listing.splitlines():
            count, number, text = (part.strip() for part in line.split(":", 2))
            if number == "0" and text.startswith("Source:"):
                source = Path(os.path.relpath(text.removeprefix("Source:")))
                is_kernel = source.match("colstore/kernels/*/*.p*")
                wanted = _in_functions(source) if is_kernel else ()
            elif count != "-" and int(number) in wanted:
                reached[source][int(number)] |= count != "#####"
    return reached


def report(targets, jobs):
    environment, folder = build.counting(jobs), build.BUILD / "counting"
    for counts in folder.rglob("*.gcda"):
        counts.unlink()
    for name in targets:
        inputs = CAMPAIGN / name / "seeds", CAMPAIGN / name / "corpus"
        work(environment, "replay", name, *inputs, check=True)
    hit, total = Counter(), Counter()
    with open(build.BUILD / "unreached.txt", "w") as unreached:
        for source, lines in sorted(_counts(folder).items()):
            for group in "all kernels", *["reader kernels"] * build.is_reader(source):
                hit[group] += sum(lines.values())
                total[group] += len(lines)
            text = source.read_text().splitlines()
            unreached.writelines(f"{source}:{n}:{text[n - 1]}\n" for n in lines if not lines[n])
    for group, count in total.items():
        print(f"{group}: {hit[group]:,} of {count:,} lines, {hit[group] / count:.1%}")
    print(f"The others are listed in {os.path.relpath(unreached.name)}.")
