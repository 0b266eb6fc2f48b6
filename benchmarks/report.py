"""Prints figures as the rows of a Markdown table."""

from dataclasses import dataclass
from statistics import quantiles


@dataclass(frozen=True)
class Target:
    """Of the ratio, or with no baseline of the figure itself."""

    least: float = 0
    most: float = float("inf")

    def verdict(self, value: float) -> str:
        wanted = f"≥ {self.least:g}" if self.least else f"≤ {self.most:.3g}"
        return f"{wanted}: {'met' if self.least <= value <= self.most else '**not met**'}"


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def figure(
    what: str, ours: float, against: tuple[str, float] | None = None, target: Target | None = None
) -> None:
    judged = ours / against[1] if against else ours
    compared = (f"{against[0]}: {number(against[1])}", f"{judged:.2f}") if against else ("", "")
    row(what, number(ours), *compared, target.verdict(judged) if target else "")


def p99(samples: list[float]) -> float:
    return quantiles(samples, n=100, method="inclusive")[-1]
