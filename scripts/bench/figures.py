"""Turns what the benchmarked programs print into figures."""

import random
import re
import statistics
from collections import defaultdict
from pathlib import Path

# The seconds of a bare and a profiled run.
Pair = tuple[float, float]


def added_in_median_run(output: str) -> dict[str, float]:
    """For each pattern of overhead.c or layers.c, the median of the nanoseconds that its runs added."""
    runs = defaultdict(list)
    for pattern, added in re.findall(r"(?m)^(\w+) +bare_ns \S+ added_ns (\S+)$", output):
        runs[pattern].append(float(added))
    return {pattern: statistics.median(figures) for pattern, figures in runs.items()}


def least_figures(output: str) -> dict[str, float]:
    figures: dict[str, float] = {}
    for pattern, figure in re.findall(r"(?m)^(\w+) ([\d.]+)$", output):
        figures[pattern] = min(float(figure), figures.get(pattern, float(figure)))
    return figures


def lammps_seconds(directory: Path) -> float:
    return float(re.findall(r"Loop time of (\S+)", (directory / "log.lammps").read_text())[-1])


def gromacs_seconds(directory: Path) -> float:
    return float(re.findall(r"(?m)^ +Time: +\S+ +(\S+)", (directory / "md.log").read_text())[-1])


def script_seconds(directory: Path) -> float:
    return float((directory / "seconds").read_text())


def print_beside_floor(added: dict[str, dict[str, float]]) -> None:
    floor = added["floor"]
    print(" " * 10 + "".join(f"{pattern:>16}" for pattern in floor) + "  geometric mean")
    for name, figures in added.items():
        ratios = [max(figures[pattern], 0.1) / floor[pattern] for pattern in floor]
        cells = "".join(f"{figures[p]:9.1f} {ratio:5.1f}x" for p, ratio in zip(floor, ratios, strict=True))
        print(f"{name:10}{cells}{statistics.geometric_mean(ratios):15.2f}x")


def print_comparison(title: str, pairs: list[Pair]) -> None:
    """The mean slowdown, with a 95% interval from resampling the pairs."""

    def slowdown(sample: list[Pair]) -> float:
        return sum(profiled for _, profiled in sample) / sum(without for without, _ in sample) - 1

    generator = random.Random(0)
    low, *_, high = statistics.quantiles([slowdown(generator.choices(pairs, k=len(pairs))) for _ in range(2000)], n=40)
    without, profiled = zip(*pairs, strict=True)
    mean = statistics.fmean(without)
    print(
        f"  {title:12} bare {mean:.3f} s, profiled {statistics.fmean(profiled):.3f} s: {slowdown(pairs):+.2%} "
        f"({low:+.2%} to {high:+.2%}); bare runs deviate by {statistics.pstdev(without) / mean:.1%}"
    )
