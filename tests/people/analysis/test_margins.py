from citycast import people
from citycast.people.analysis.margins import Margins
from citycast.people.analysis.rounding import Rounding
from citycast.people.analysis.sharing import bounded_flows, released
from citycast.people.analysis.subjects import panel_of
from citycast.people.analysis.zoning import Zoning
from tests.people.made_up import AT_WORK
from tests.people.made_up_zones import crowd


def test_margins_tell_no_more_of_a_lone_row_than_its_own_rounding():
    everyone, told = people.timelines(crowd(56, AT_WORK)), {}
    for size in range(16, 57):
        panel = panel_of(everyone.take(slice(size)))
        rounding = Rounding(panel)
        flows = bounded_flows(rounding, Zoning(panel.timelines), "6h")
        counts = [flows, *Margins.of(rounding, flows, "6h")]
        panel.count(counts)
        row, *margins = (released(count, count.table(), rounding).table["trips"][0] for count in counts)
        assert told.setdefault(row, margins) == margins
        assert all(abs(margin - size) <= 12 for margin in margins)
    assert len(told) == 6
