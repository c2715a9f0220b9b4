"""What was read, what was taken for what, and what was dropped."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from citycast.messages import counted, log
from citycast.tables.columns import listed


@dataclass
class Summary:
    source: str = ""
    kind: str = ""
    rows: int = 0
    columns: dict[str, str] = field(default_factory=dict)
    """Our name for a column -> the user's."""
    header: dict[str, None] = field(default_factory=dict)
    """Every column of the source."""
    uses: dict[str, str] = field(default_factory=dict)
    """The user's column -> what it is taken for, where that has no name of ours: "a count", "an area's counts"."""
    reasons: dict[str, str] = field(default_factory=dict)
    """The user's column -> what completes "Ignored as ...", such as "weather"."""
    time_zone: str = "local wall clock"
    dropped: Counter[str] = field(default_factory=Counter)
    """Reason -> rows. A reason completes "Dropped 3 rows: ..."."""
    warnings: list[str] = field(default_factory=list)

    @property
    def ignored(self) -> list[str]:
        used = {*self.columns.values(), *self.uses}
        return [name for name in self.header if name not in used]

    def drop(self, reason: str, rows: int) -> None:
        if rows:
            self.dropped[reason] += int(rows)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def add(self, part: "Summary") -> None:
        """Take in what was found in a part of the source."""
        self.rows, self.kind = self.rows + part.rows, part.kind or self.kind
        self.time_zone = self.time_zone if part.time_zone == Summary.time_zone else part.time_zone
        self.columns |= part.columns
        self.header |= part.header
        self.uses |= part.uses
        self.reasons |= part.reasons
        self.dropped.update(part.dropped)
        for text in part.warnings:
            self.warn(text)

    def announce(self) -> None:
        """Say it all, once reading is over. Losses and warnings are heard even where logging is not set up."""
        taken = ", ".join(ours if ours == theirs else f"{ours} = {theirs!r}" for ours, theirs in self.columns.items())
        log.info("Read %s of %s from %s", counted(self.rows, "row"), self.kind, self.source)
        log.info("Columns: %s. Times: %s", taken, self.time_zone)
        for use in dict.fromkeys(self.uses.values()):
            log.info("Taken for %s: %s", use, listed([name for name in self.uses if self.uses[name] == use]))
        for reason in dict.fromkeys(map(self.reasons.get, self.ignored)):
            names = listed([name for name in self.ignored if self.reasons.get(name) == reason])
            log.info("Ignored%s: %s", f" as {reason}" if reason else "", names)
        for reason, rows in self.dropped.items():
            log.warning("Dropped %s: %s", counted(rows, "row"), reason)
        for text in self.warnings:
            log.warning("%s", text)

    def as_dict(self) -> dict[str, Any]:
        told = {name: getattr(self, name) for name in ("source", "kind", "rows", "columns", "ignored", "time_zone")}
        return {**told, "dropped": dict(self.dropped), "warnings": self.warnings}
