"""What two places' names, addresses and postcodes share, and what sort of words each name has left over."""

import math

import numpy as np
from numba import njit

from citycast.arrays import Array
from citycast.places.matching.alignment import LONGEST_WORD, align, likeness
from citycast.places.matching.lexicon import FILLER, NUMBER, PLAIN, SITE, TRADE, WAY
from citycast.places.matching.tokens import MAX_WORDS, Tokens

# The columns that describe a pair.
SHARED_WEIGHT, RAREST_SHARED, FEWEST_PLACES, FEWEST_NAMES_NEARBY, SHARED_IS_LOCAL = range(5)
INEXACT, INEXACT_IS_KNOWN, SHARED_NUMBER, SHARED_TRADE, SHARED_SITE, SHARED_WAY = range(5, 11)
POSTCODE, POSTCODE_PREFIX, STREET, HOUSE, HOUSE_NUMBERS, BOTH_WIDTH = range(11, 17)
# The columns that describe one of its places. From `EXTRA` on, the left-over words by their role.
WORDS, FOUND, HEAD_FOUND, FOUND_ASIDE, IN_THEIR_ADDRESS, HAS_KIND, LEADING, FOREIGN = range(8)
ASIDE, ADDRESSED, RAREST_EXTRA, EXTRA_NAMES_NEARBY, EXTRA_IS_LOCAL, SAME_KIND, EXTRA = range(8, 15)
EACH_WIDTH = EXTRA + SITE + 1


@njit(cache=True, nogil=True)
def compare(first: int, last: int, text: Tokens, pairs: Array, both: Array, each: Array) -> None:
    """Fill the zeros of `both` [pair, BOTH_WIDTH] and `each` [pair, 2, EACH_WIDTH], for `pairs` [pair, 2]."""
    letters, starts, role = text.letters, text.starts, text.role
    credit = np.zeros((2, MAX_WORDS), np.float64)
    scratch = np.zeros((LONGEST_WORD + 1, LONGEST_WORD + 1), np.int64)
    for pair in range(first, last):
        a, b = pairs[pair, 0], pairs[pair, 1]
        name_a, name_b = _run(text.name_words, text.name_starts, a), _run(text.name_words, text.name_starts, b)
        address_a = _run(text.address_words, text.address_starts, a)
        address_b = _run(text.address_words, text.address_starts, b)
        align(letters, starts, role, name_a, name_b, credit, scratch)
        _left_over(text, a, name_b, address_a, address_b, credit[0], each[pair, 0])
        _left_over(text, b, name_a, address_b, address_a, credit[1], each[pair, 1])
        _shared(text, a, credit[0], both[pair])
        _shared(text, b, credit[1], both[pair])
        _postcodes(letters, starts, text.postcode[a], text.postcode[b], both[pair])
        _addresses(letters, starts, role, address_a, address_b, scratch, both[pair])
        _addresses(letters, starts, role, address_b, address_a, scratch, both[pair])


@njit(cache=True, inline="always")
def _run(words: Array, starts: Array, place: int) -> Array:
    return words[starts[place] : starts[place + 1]]


@njit(cache=True, inline="always")
def _holds(words: Array, word: int) -> bool:
    found = False
    for other in words:
        found |= other == word
    return found


@njit(cache=True, nogil=True)
def _left_over(
    text: Tokens, place: int, theirs: Array, address: Array, their_address: Array, credit: Array, out: Array
) -> None:
    their_kinds, they_write_latin, they_write_other = 0, False, False
    for word in theirs:
        their_kinds |= text.kinds[word]
        they_write_latin |= text.is_latin[word] and text.role[word] != NUMBER
        they_write_other |= not text.is_latin[word]
    whole, head, found, start = 1e-6, 1e-6, 0.0, text.name_starts[place]
    for at in range(start, text.name_starts[place + 1]):
        word, share = text.name_words[at], credit[at - start]
        weight, role = text.weight[word], text.role[word]
        if not share and role != NUMBER and not (they_write_latin if text.is_latin[word] else they_write_other):
            out[FOREIGN] = 1
            continue
        whole += weight
        head += weight * (not text.is_aside[at])
        out[FOUND_ASIDE if text.is_aside[at] else HEAD_FOUND] += weight * share
        out[IN_THEIR_ADDRESS] += weight * _holds(their_address, word)
        out[HAS_KIND] = max(out[HAS_KIND], text.kinds[word] != 0)
        if role == FILLER:
            continue
        out[WORDS] += 1
        found += share
        if share:
            continue
        out[LEADING] += weight * (found == 0)
        if _holds(address, word) or _holds(their_address, word):
            out[ADDRESSED] += weight
        elif text.is_aside[at] and role in (PLAIN, WAY, SITE):
            out[ASIDE] += weight
        elif text.kinds[word] & their_kinds:
            out[SAME_KIND] = 1
        else:
            out[EXTRA + role] += weight if role == PLAIN else 1
            if role == PLAIN and weight > out[RAREST_EXTRA]:
                out[RAREST_EXTRA], out[EXTRA_NAMES_NEARBY] = weight, text.log_names_nearby[at]
                out[EXTRA_IS_LOCAL] = text.in_addresses_nearby[at]
    out[FOUND] = (out[HEAD_FOUND] + out[FOUND_ASIDE]) / whole
    out[FOUND_ASIDE] /= out[FOUND] * whole + 1e-6
    out[HEAD_FOUND] /= head
    out[IN_THEIR_ADDRESS] /= whole
    for column in (WORDS, LEADING, ASIDE, ADDRESSED, EXTRA + PLAIN):
        out[column] = math.log1p(out[column])
    for column in range(EXTRA + PLAIN + 1, EACH_WIDTH):
        out[column] = min(out[column], 2)


@njit(cache=True, nogil=True)
def _shared(text: Tokens, place: int, credit: Array, out: Array) -> None:
    """Adds one place's half."""
    total, rarest, places, names, is_local, start = 0.0, 0.0, 7.0, 4.0, False, text.name_starts[place]
    for at in range(start, text.name_starts[place + 1]):
        word, share = text.name_words[at], credit[at - start]
        weight, role = text.weight[word], text.role[word]
        if not share or role == FILLER:
            continue
        total += weight * share
        places, names = min(places, text.log_places[word]), min(names, text.log_names_nearby[at])
        if weight > rarest:
            rarest, is_local = weight, text.in_addresses_nearby[at]
        if share < 1:
            out[INEXACT] = max(out[INEXACT], 1 - share)
            # A slip is made once; a word that several places use is meant.
            out[INEXACT_IS_KNOWN] += min(text.log_places[word], 2) / 2
        for column, wanted in ((SHARED_NUMBER, NUMBER), (SHARED_TRADE, TRADE), (SHARED_SITE, SITE), (SHARED_WAY, WAY)):
            out[column] = max(out[column], role == wanted)
    out[SHARED_WEIGHT] += math.log1p(total) / 2
    out[RAREST_SHARED] += rarest / 2
    out[FEWEST_PLACES] += places / 2
    out[FEWEST_NAMES_NEARBY] += names / 2
    out[SHARED_IS_LOCAL] += is_local / 2


@njit(cache=True, nogil=True)
def _postcodes(letters: Array, starts: Array, ours: int, theirs: int, out: Array) -> None:
    """1 where they agree, -1 where not, 0 where one is missing. `90210` agrees with `90210-1234`."""
    if ours < 0 or theirs < 0:
        return
    lengths = starts[ours + 1] - starts[ours], starts[theirs + 1] - starts[theirs]
    shared = 0
    while shared < min(lengths) and letters[starts[ours] + shared] == letters[starts[theirs] + shared]:
        shared += 1
    out[POSTCODE] = 1 if shared == max(lengths) or shared == min(lengths) >= 5 else 0 if shared == min(lengths) else -1
    out[POSTCODE_PREFIX] = shared / min(lengths) - 0.5


@njit(cache=True, nogil=True)
def _addresses(
    letters: Array, starts: Array, role: Array, ours: Array, theirs: Array, scratch: Array, out: Array
) -> None:
    """Adds one place's half: how much of its street and numbers the other has, from -1 to 1, or 0 if unknown."""
    words, found, numbers, found_numbers, their_words, their_numbers = 0, 0.0, 0, 0, 0, 0
    for other in theirs:
        their_words += role[other] == PLAIN
        their_numbers += role[other] == NUMBER
    for word in ours:
        if role[word] == NUMBER and their_numbers:
            found_numbers += _holds(theirs, word)
            out[HOUSE] += (found_numbers - 0.5) * (numbers == 0)
            numbers += 1
        elif role[word] == PLAIN and their_words:
            best = 0.0
            for other in theirs:
                best = max(best, 1.0 if other == word else likeness(letters, starts, role, word, other, scratch))
            words, found = words + 1, found + best * (best > 0.5)
    out[STREET] += found / words - 0.5 if words else 0
    out[HOUSE_NUMBERS] += found_numbers / numbers - 0.5 if numbers else 0
