"""Two small regressions on each series' own history, which tell the network how this city behaves.

The first finds the usual count of a step from other days: how much its weekday matters, and how much the latest days.
The second finds how surprises against that last: the series' own, the city's, its peers' and its sibling's.
Both work on square roots of counts, in which chance is equally large at every level.
"""
