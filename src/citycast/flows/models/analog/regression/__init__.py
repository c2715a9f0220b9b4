"""Two small regressions on each series' own history, which tell the network how this city behaves.

The first finds a step's seasonal count from other days: how much its weekday matters, and how much the latest days.
The second finds how long residuals from that last: the series' own, the city's, its peers' and its sibling's.
Both work on square roots of counts, in which Poisson noise is equally large at every level.
"""
