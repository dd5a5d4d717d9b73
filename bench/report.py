"""Gathers results as Markdown, printing them as they come."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

from .measure import Sample, Unavailable


def _table(head: Sequence[str], rows: Sequence[Sequence[str]], numbers: int = 0) -> str:
    """The last few columns hold numbers."""
    rule = ["---"] * (len(head) - numbers) + ["--:"] * numbers
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, rule, *rows))


class Report:
    def __init__(self) -> None:
        self.setting: list[str] = []
        self.charted: dict[str, Mapping[str, Sample]] = {}
        self._targets: list[tuple[str, str, str, str]] = []
        self._details: list[str] = []

    def table(self, title: str, head: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        """All columns but the first hold numbers."""
        self._details.append(f"### {title}\n\n{_table(head, rows, len(head) - 1)}")
        print(f"\n{self._details[-1]}", flush=True)

    def race(self, title: str, results: Mapping[str, Sample], *, chart: bool = False) -> None:
        rows = [
            (name, f"{s.rows:,}", f"{s.wall:.2f}", f"{s.cpu:.2f}", f"{s.rows / s.wall:,.0f}")
            for name, s in results.items()
        ]
        self.table(title, ("contender", "rows", "wall, s", "CPU, s", "rows a second"), rows)
        if chart:
            self.charted[title] = results

    def _target(self, measure: str, target: str, found: str, verdict: str) -> None:
        self._targets.append((measure, target, found, verdict))
        print(f"{verdict.strip('*'):>6}: {measure}: {found} {target and f'({target})'}", flush=True)

    def at_most(self, measure: str, found: float, limit: float, unit: str = "x") -> None:
        verdict = "met" if found <= limit else "**MISSED**"
        self._target(measure, f"at most {limit:g} {unit}", f"{found:.2f} {unit}", verdict)

    def at_least(self, measure: str, found: float, limit: float, unit: str = "x") -> None:
        verdict = "met" if found >= limit else "**MISSED**"
        self._target(measure, f"at least {limit:g} {unit}", f"{found:.2f} {unit}", verdict)

    def not_measured(self, measure: str, reason: str) -> None:
        self._target(measure, "", " ".join(reason.replace("|", "/").split())[:300], "**NOT MEASURED**")

    @contextlib.contextmanager
    def if_available(self, measure: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self.not_measured(measure, str(reason))

    def targets(self) -> str:
        return _table(("measure", "target", "result", "verdict"), self._targets)

    def markdown(self, chart_file: str) -> str:
        setting = "".join(f"- {line}\n" for line in self.setting)
        chart = [f"![Rows a second, by contender]({chart_file})\n"] if self.charted else []
        return "\n".join([setting, *chart, f"### Targets\n\n{self.targets()}", *self._details])
