"""What one part makes of a file, for the terminal."""

from collections.abc import Iterator, Mapping

from citycast.messages import counted
from citycast.tables.summary import Summary

MOST_COLUMNS_SHOWN = 60


def reading_lines(part: str, summary: Summary, found: Mapping[str, str]) -> Iterator[str]:
    yield f"For {part}: {counted(summary.rows, 'row')} of {summary.kind}"
    uses = {
        name: f"ignored as {summary.reasons[name]}" if name in summary.reasons else "ignored"
        for name in summary.ignored
    }
    uses |= summary.uses | {theirs: ours for ours, theirs in summary.columns.items()}
    names = [name for name in summary.header if name in uses]
    shown = [(repr(name[:40]), uses[name]) for name in names[:MOST_COLUMNS_SHOWN]]
    shown += [("...", f"and {len(names) - MOST_COLUMNS_SHOWN:,} more")] * (len(names) > MOST_COLUMNS_SHOWN)
    dropped = [("Dropped", f"{counted(rows, 'row')}: {reason}") for reason, rows in summary.dropped.items()]
    facts = [
        *found.items(),
        *(dropped or [("Dropped", "nothing")]),
        *(("Note", text) for text in summary.warnings),
    ]
    for pairs in (shown, facts):
        width = max((len(label) for label, _ in pairs), default=0)
        yield ""
        yield from (f"  {label:<{width}}  {value}" for label, value in pairs)
