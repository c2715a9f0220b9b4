"""Which words of two names stand for each other: equal, joined, abbreviated or misspelt."""

from numba import njit

from citycast.arrays import Array
from citycast.places.matching.lexicon import FILLER, NUMBER, PLAIN

LONGEST_WORD = 40
LEAST_LIKENESS = 0.7
PREFIX_CREDIT, ACRONYM_CREDIT, INITIAL_CREDIT = 0.75, 0.9, 0.5


@njit(cache=True, nogil=True)
def align(
    letters: Array, starts: Array, role: Array, ours: Array, theirs: Array, credit: Array, scratch: Array
) -> None:
    """Fill `credit[0]` and `credit[1]` with how well each word of either name is found in the other, from 0 to 1."""
    credit[:] = 0
    for i in range(len(ours)):
        for j in range(len(theirs)):
            if ours[i] == theirs[j]:
                credit[0, i] = credit[1, j] = 1
    _credit_runs(letters, starts, role, ours, theirs, credit, 0)
    _credit_runs(letters, starts, role, theirs, ours, credit, 1)
    for i in range(len(ours)):
        for j in range(len(theirs)):
            if credit[0, i] < ACRONYM_CREDIT and credit[1, j] < ACRONYM_CREDIT:
                alike = likeness(letters, starts, role, ours[i], theirs[j], scratch)
                credit[0, i], credit[1, j] = max(credit[0, i], alike), max(credit[1, j], alike)


@njit(cache=True, nogil=True)
def _credit_runs(
    letters: Array, starts: Array, role: Array, ours: Array, theirs: Array, credit: Array, side: int
) -> None:
    """One word of ours for several of theirs: `Wal Mart` in `Walmart`, `Royal Bank of Scotland` in `RBS`."""
    for i in range(len(ours)):
        begin, end = starts[ours[i]], starts[ours[i] + 1]
        if credit[side, i] == 1 or end - begin < 2:
            continue
        for first in range(len(theirs) - 1):
            if letters[starts[theirs[first]]] != letters[begin]:
                continue
            for as_initials in (False, True):
                at, j = begin, first
                while at < end and j < len(theirs):
                    start = starts[theirs[j]]
                    length = 1 if as_initials else starts[theirs[j] + 1] - start
                    same = 0
                    while same < length and at + same < end and letters[at + same] == letters[start + same]:
                        same += 1
                    if same == length:
                        at += length
                    elif role[theirs[j]] != FILLER:
                        break
                    j += 1
                    # Words lose their plural, but not inside a joined word.
                    if not as_initials and at < end and letters[at] == ord("s"):
                        at += j == len(theirs) or letters[starts[theirs[j]]] != ord("s")
                if at == end and j - first > 1 and not (as_initials and role[ours[i]] != PLAIN):
                    found = ACRONYM_CREDIT if as_initials else 1.0
                    credit[side, i] = max(credit[side, i], found)
                    for covered in range(first, j):
                        credit[1 - side, covered] = max(credit[1 - side, covered], found)


@njit(cache=True, nogil=True)
def likeness(letters: Array, starts: Array, role: Array, short: int, long: int, scratch: Array) -> float:
    """Of two different words; 0 unless one may be a slip or a shortening of the other. `scratch` is square."""
    if starts[short + 1] - starts[short] > starts[long + 1] - starts[long]:
        short, long = long, short
    a, b = starts[short], starts[long]
    m, n = starts[short + 1] - a, starts[long + 1] - b
    if role[long] == NUMBER or n > LONGEST_WORD:
        return 0.0
    if role[short] == NUMBER:
        return INITIAL_CREDIT if m == 1 and letters[a] == letters[b] and role[long] != FILLER else 0.0
    if role[short] != PLAIN and role[long] != PLAIN:
        return 0.0
    shared = 0
    while shared < m and letters[a + shared] == letters[b + shared]:
        shared += 1
    as_prefix = PREFIX_CREDIT if shared == m >= 3 and role[short] != FILLER else 0.0
    if n < 4 or m < LEAST_LIKENESS * n:
        return as_prefix
    for j in range(n + 1):
        scratch[0, j] = j
    for i in range(1, m + 1):
        scratch[i, 0] = least = i
        for j in range(1, n + 1):
            differs = letters[a + i - 1] != letters[b + j - 1]
            edits = min(scratch[i - 1, j] + 1, scratch[i, j - 1] + 1, scratch[i - 1, j - 1] + differs)
            if min(i, j) > 1 and letters[a + i - 1] == letters[b + j - 2] and letters[a + i - 2] == letters[b + j - 1]:
                edits = min(edits, scratch[i - 2, j - 2] + 1)
            scratch[i, j] = edits
            least = min(least, edits)
        if least > (1 - LEAST_LIKENESS) * n + 1:
            return as_prefix
    alike = 1 - scratch[m, n] / n
    return float(max(as_prefix, min(alike, ACRONYM_CREDIT - 0.01) if alike >= LEAST_LIKENESS else 0.0))
