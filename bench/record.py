"""Everything that one run measured."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import drop_ins, everyday, latency, ratios, regret, report, sweep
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
    regrets: dict[str, float] = field(default_factory=dict)

    @property
    def failed(self) -> bool:
        """In the sweep, a library whose filter of that name turns out to be another is only listed."""
        return any(result.failures for result in (*self.workloads, *self.everyday, *self.drop_ins)) or any(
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
            self.regrets and regret.report(self.regrets),
            self.latency and latency.report(self.latency),
            report.failures([*self.workloads, *self.sweep, *self.everyday, *self.drop_ins]),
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
        figures = [latency.Figure(**each) for each in saved["latency"]]
        return cls(saved["machine"], saved["seed"], latency=figures, regrets=saved.get("regrets", {}), **suites)
