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
        # By whether they are for the manual's page.
        self._targets: dict[bool, list[tuple[str, str, str, str]]] = {True: [], False: []}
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

    def add_setting(self, line: str) -> None:
        if line not in self.setting:
            self.setting.append(line)

    def _target(self, measure: str, target: str, found: str, verdict: str, headline: bool = False) -> None:
        self._targets[headline].append((measure, target, found, verdict))
        print(f"{verdict.strip('*'):>6}: {measure}: {found} {target and f'({target})'}", flush=True)

    def at_most(
        self, measure: str, found: float, limit: float, unit: str = "x", *, headline: bool = False
    ) -> None:
        verdict = "met" if found <= limit else "**MISSED**"
        self._target(measure, f"at most {limit:g} {unit}", f"{found:.2f} {unit}", verdict, headline)

    def at_least(
        self, measure: str, found: float, limit: float, unit: str = "x", *, headline: bool = False
    ) -> None:
        verdict = "met" if found >= limit else "**MISSED**"
        self._target(measure, f"at least {limit:g} {unit}", f"{found:.2f} {unit}", verdict, headline)

    def measured(self, measure: str, ratio: float) -> None:
        """A headline that has no target."""
        self._target(measure, "", f"{ratio:.2f} x", "", headline=True)

    def not_measured(self, measure: str, reason: str) -> None:
        self._target(measure, "", " ".join(reason.replace("|", "/").split())[:300], "**NOT MEASURED**")

    @contextlib.contextmanager
    def if_available(self, measure: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self.not_measured(measure, str(reason))

    def targets(self, *kinds: bool) -> str:
        """The headlines, the others, or both."""
        rows = [row for is_headline in kinds for row in self._targets[is_headline]]
        return _table(("measure", "target", "result", "verdict"), rows)

    def headlines(self, chart_file: str) -> str:
        setting = "".join(f"- {line}\n" for line in self.setting)
        chart = [f"![Rows a second, by contender]({chart_file})\n"] if self.charted else []
        return "\n".join([setting, *chart, self.targets(True)])

    def details(self) -> str:
        return "\n".join([f"### Other targets\n\n{self.targets(False)}", *self._details])
