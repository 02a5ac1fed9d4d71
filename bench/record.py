"""Everything that one run measured."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import drop_ins, everyday, first_calls, latency, ratios, regret, report, serving, sweep
from bench.measure import WrongResult
from bench.model import Result


@dataclass
class Record:
    machine: str
    seed: int
    workloads: list[Result] = field(default_factory=list)
    sweep: list[Result] = field(default_factory=list)
    latency: list[latency.Figure] = field(default_factory=list)
    everyday: list[Result] = field(default_factory=list)
    drop_ins: list[Result] = field(default_factory=list)
    suites: dict[str, list[Result]] = field(default_factory=dict)
    """The further suites, by their titles."""
    first_calls: list[first_calls.FirstCall] = field(default_factory=list)
    serving: list[serving.Job] = field(default_factory=list)
    regrets: dict[str, float] = field(default_factory=dict)

    @property
    def checked(self) -> list[Result]:
        return [
            *self.workloads,
            *self.everyday,
            *self.drop_ins,
            *(each for suite in self.suites.values() for each in suite),
        ]

    @property
    def failed(self) -> bool:
        """In the sweep, a library whose filter of that name turns out to be another is only listed."""
        return any(result.failures for result in self.checked) or any(
            result.roles.get(name) != "library" or not reason.startswith(WrongResult.__name__)
            for result in self.sweep
            for name, reason in result.failures.items()
        )

    def markdown(self) -> str:
        sections = [
            self.machine,
            self.workloads and report.workloads(self.workloads),
            self.sweep and sweep.report(self.sweep, self.seed),
            self.everyday and ratios.report("Everyday programs", self.everyday),
            self.everyday and everyday.report_plain(self.everyday),
            self.drop_ins and ratios.report("Drop-ins", self.drop_ins, drop_ins.SHORT_SECONDS),
            *(ratios.report(title, results) for title, results in self.suites.items()),
            self.regrets and regret.report(self.regrets),
            self.latency and latency.report(self.latency),
            self.first_calls and first_calls.report(self.first_calls),
            self.serving and serving.report(self.serving),
            report.failures([*self.checked, *self.sweep]),
        ]
        return "\n\n".join(section for section in sections if section)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> Record:
        saved = json.loads(path.read_text())
        suites = {
            part: [Result(**each) for each in saved.get(part, [])]
            for part in ("workloads", "sweep", "everyday", "drop_ins")
        }
        kinds = {"latency": latency.Figure, "first_calls": first_calls.FirstCall, "serving": serving.Job}
        suites |= {part: [kind(**each) for each in saved.get(part, [])] for part, kind in kinds.items()}
        further = {title: [Result(**each) for each in suite] for title, suite in saved.get("suites", {}).items()}
        return cls(saved["machine"], saved["seed"], suites=further, regrets=saved.get("regrets", {}), **suites)
