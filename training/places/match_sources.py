"""Two sources' tables of one world, as a map and a crowd-sourced check-in service would each record it.

Every world draws its own rates, so that the ranker learns to read a pair of tables and not one kind of noise.
"""

import math
import random
import re
import zlib

import numpy as np
import polars as pl
from rapidfuzz import process

from citycast.places.matching import lexicon
from citycast.space.distance import METRES_PER_DEGREE
from training.places.match_world import World, words

EATERY = words(
    "Restaurant, Restaurant, Cafe, Bar, Bar & Grill, Kitchen, Bistro, Chinese Restaurant, Indian Restaurant, Takeaway, "
    "Coffee, Coffee House, Pub, Bar & Restaurant, Eating House, Pizzeria, Bakery, Steamboat, Tapas, Noodle House"
)
TRADES = {
    **dict.fromkeys(words("restaurant, fast_food, cafe, bar, pub, bakery"), EATERY),
    **dict.fromkeys(words("hotel, motel, hostel, guesthouse"), words("Hotel, Hotel, Guest House, Hotel & Spa, Suites")),
    **dict.fromkeys(words("supermarket, convenience"), words("Supermarket, Express, Metro, Local, Food, Finest")),
    **dict.fromkeys(words("bank, pharmacy, fuel"), words("Branch, Bank, Pharmacy, Petrol Station, Service Station")),
    **dict.fromkeys(words("hairdresser, beauty_shop"), words("Salon, Hair & Beauty, Barbers, Hairdressing, Studio")),
}
ANY_TRADE = words("Store, Shop, Centre, Building, Ltd, Pte Ltd, Inc., & Co., Outlet, Boutique, Condominium, Station")
FIRMS = words("Centre, Building, Ltd, Pte Ltd")
KINDS = {word for lines in lexicon.KINDS.values() for line in lines for word in line.split()}
DROPPABLE = re.compile(
    r"\b(The|Restaurant|Cafe|Café|Coffee|Bar|Grill|Pub|Hotel|Inn|Store|Shop|Market|Pharmacy|Bank|Pizza|Center|Centre|"
    r"Company|Inc|Elementary|Public|Branch|Community|Church|Station|Salon|Kitchen|Bakery|Supermarket|House|Cuisine|"
    r"Ravintola|Shopping|Building|Theatre|Gallery|Club|Parish|Express)\b"
)
SHORT = dict(
    pair.split("=")
    for pair in words(
        "Street=St, Saint=St., Road=Rd, Avenue=Ave, Center=Centre, Centre=Ctr, School=Sch, Block=Blk, Blk=Block, "
        "and=&, &=and, Mount=Mt, University=Univ, Elementary=Elem, Station=Stn, North=N, South=S, East=E, West=W, "
        "Drive=Dr, Community Club=CC, High School=HS, Car Park=Carpark, Restaurant=Rest., First=1st, Hospital=Hosp, "
        "Place=Pl"
    )
)
SLOGANS = words("Halal, Closed, 24 Hours, Main Branch, Official, Since 1962, Members Only, HQ, Level 2")


def in_han(word):
    code = zlib.crc32(word.lower().encode())
    return "".join(chr(0x4E00 + (code >> shift) % 1500) for shift in (0, 10, 20)[: 2 + (len(word) > 6)])


class SimulatedSource:
    def __init__(self, world: World, rng: random.Random, is_crowd: bool):
        self.world, self.rng = world, rng
        self.town = world.stock[len(world.stock) // 2]
        self.coverage = rng.choice((rng.uniform(0.15, 0.7), rng.uniform(0.5, 1)))
        # Sources differ most in whether they list parts of places at all, however well they cover the rest.
        self.derived_coverage = rng.uniform(0.15, 0.8)
        self.sloppiness = rng.uniform(0.3, 1.4) if is_crowd else rng.uniform(0, 0.5)
        self.error_m = 5 * 10 ** rng.random() if is_crowd else rng.uniform(1, 10)
        self.strays = 0.14 * rng.random() ** 1.5 if is_crowd else 0.002
        self.repeats = rng.uniform(0.001, 0.1 if is_crowd else 0.04)
        self.addressed = rng.choice((0, rng.random(), rng.uniform(0.3, 0.9)))
        self.postcoded = self.addressed * rng.choice((0, rng.random(), 1))
        self.address_form = rng.choice(("{n} {street}", "{n} {street}", "{street} {n}", "{n}, {street}, {town}"))

    def happens(self, rate):
        return self.rng.random() < rate * self.sloppiness

    def table(self):
        rows = []
        for number, place in enumerate(self.world.places):
            if self.rng.random() < (self.derived_coverage if place.is_derived else self.coverage):
                entries = 1 + int(math.log(1 - self.rng.random(), self.repeats))
                for _ in range(entries):
                    rows.append((number, self.name(place), *self.position(place, entries), *self.address(place)))
        self.rng.shuffle(rows)
        schema = {"place": int, "name": str, "lat": float, "lon": float, "address": str, "postcode": str}
        return pl.DataFrame(rows, schema, orient="row")

    def position(self, place, entries):
        metres = (self.error_m + place.size_m * self.rng.random()) * self.rng.lognormvariate(0, 0.8)
        # A second entry far from the first cannot be told from a branch, and branches must stay apart.
        if entries == 1 and self.rng.random() < self.strays:
            metres = 60 * 30 ** self.rng.random() ** 1.5
        at = (place.at + metres * np.exp(2j * np.pi * self.rng.random())) / METRES_PER_DEGREE
        return at.imag, 30 + at.real

    def name(self, place):
        name, pick = place.name, self.rng.choice
        if self.happens(0.04 if place.is_derived else 0.3):
            name = DROPPABLE.sub("", name, count=pick((1, 1, 2))).strip(" &-,") or name
        if self.happens(0.2 if place.tag in TRADES else 0.01 if place.is_derived else 0.06):
            trade = pick(TRADES.get(place.tag, FIRMS if KINDS.intersection(name.lower().split()) else ANY_TRADE))
            name = name if trade in name else pick((f"{name} {trade}",) * 6 + (f"{trade} {name}",))
        if self.happens(0.06):
            name = name.removeprefix("The ") if name.startswith("The ") else f"The {name}"
        if self.happens(0.3):
            name = self.shortened(name)
        if self.happens(0.05 if place.is_derived else 0.16):
            name = self.reworded(name.split())
        if self.happens(0.06):
            name = self.misspelt(name)
        if self.happens(0.4 if place.host else 0.1):
            street = self.world.street(place.at)
            where = place.host or pick((self.world.area(place.at), street, street.split()[0], self.town, self.town))
            name = pick(("{} {}", "{} {}", "{} @ {}", "{} ({})", "{} - {}", "{}, {}", "{} at {}")).format(name, where)
        if self.happens(0.07):
            own = "".join(map(in_han, name.split())), "".join(word[0] for word in name.split())
            alias = " ".join(self.rng.choices(self.world.stock, k=2))
            other = pick((*own, pick(SLOGANS), alias, f"NS{self.rng.randrange(30)}"))
            name = pick(("{} ({})", "{} ({})", "{} | {}", "{} {}" if not other.isascii() else "{} - {}")).format(
                name, other
            )
        return name

    def shortened(self, text):
        for long, short in SHORT.items():
            if long in text:
                text = re.sub(rf"(?<!\S){long}(?!\S)", short, text)
        return text

    def reworded(self, parts):
        way, index = self.rng.random(), self.rng.randrange(len(parts))
        is_word = parts[index].isalpha() and len(parts[index]) > 1
        if way < 0.2 and len(parts) > 1:
            parts[index : index + 2] = ["".join(parts[index : index + 2])]
        elif way < 0.3 and len(parts) > 1:
            parts = parts[1:] + parts[:1] if index % 2 else parts[-1:] + parts[:-1]
        elif way < 0.45 and len(parts) > 2 and parts[-1].isalpha():
            parts = parts[: max(2, index)]
        elif way < 0.6 and len(parts) > 2 and is_word:
            del parts[index]
        elif way < 0.66 and len(parts) > 2 and all(map(str.isalpha, parts)):
            parts[: max(index, 3)] = ["".join(part[0] for part in parts[: max(index, 3)] if part[0].isupper()) or "A"]
        elif way < 0.82:
            parts.insert(self.rng.choice((0, index + 1, len(parts), len(parts))), self.rng.choice(self.world.stock))
        elif way < 0.94 and re.fullmatch("Restaurant|Cafe|Bar|Grill|Pub|Kitchen|Pizza|Coffee|Bistro", parts[-1]):
            parts[-1] = self.rng.choice(EATERY)
        elif way < 0.94 and re.fullmatch("Cent(er|re)|Club|House|Store|Shop|Mall|Plaza|Complex|Building", parts[-1]):
            parts[-1] = self.rng.choice(words("Centre, Club, House, Store, Shop, Complex, Building"))
        elif is_word:
            parts[index] += "'s"
        return " ".join(parts)

    def misspelt(self, text):
        spots = [found.start() + 1 for found in re.finditer(r"(?=[a-z]{3})", text)]
        if not spots:
            return text
        at = self.rng.choice(spots)
        slips = ("", text[at] * 2, self.rng.choice("aeiouhnsy"), text[at] + self.rng.choice("aeh "))
        swapped = text[:at] + text[at + 1] + text[at] + text[at + 2 :]
        return self.rng.choice([swapped, *(text[:at] + slip + text[at + 1 :] for slip in slips)])

    def address(self, place):
        # People give a side street, the next door, or the building's name.
        at = self.world.near(place, 10, 150 + 3 * place.size_m) if self.happens(0.18) else place.at
        known = self.rng.random()
        street, number = self.world.street(at), self.world.number(at)
        address = self.address_form.format(n=number, street=street, town=self.town)
        if self.happens(0.5):
            host = place.host or self.world.area(at)
            forms = [street, street, host, f"{address} #0{number % 7}-{number}", f"{number}-{number + 2} {street}"]
            address = self.rng.choice([*forms, f"{host}, {address}", f"Unit {number % 9}, {address}", place.name])
        address = self.shortened(address) if self.happens(0.7) else address
        postcode = self.world.postcode(at)[: 3 if self.happens(0.08) else 6]
        return address if known < self.addressed else None, postcode if known < self.postcoded else None


def two_sources(region: pl.DataFrame, size: int, seed: int):
    """Two tables of the `size` places nearest a random one. Rows with the same `place` are the true pairs."""
    rng = random.Random(seed)
    lat, lon = region["lat"].to_numpy(), region["lon"].to_numpy()
    middle = rng.randrange(len(region))
    at = ((lon - lon[middle]) * np.cos(np.radians(lat[middle])) + 1j * (lat - lat[middle])) * METRES_PER_DEGREE
    chosen = np.argsort(np.abs(at))[: size * rng.choice((1, 1, 3))].tolist()
    chosen = rng.sample(chosen, min(size, len(chosen)))
    # Suburbs are drawn together, to be as crowded as the cities where matching is hard.
    at = at[chosen] * rng.uniform(0.3, 1) ** (np.abs(at[chosen]).max() > 150 * size**0.5)
    at = at * rng.choice((1, 1, 1, 1, 4, 20))
    rows = region[chosen]
    world = World(rows["name"].to_list(), at.tolist(), rows["tag"].fill_null("").to_list(), rng)
    tables = [SimulatedSource(world, rng, is_crowd).table() for is_crowd in (rng.random() < 0.15, True)]
    if rng.random() < 0.25:
        tables = _shortlists(*tables)
    language, texts = rng.random(), pl.col("name", "address")
    if language < 0.12:
        # As in a language whose common words the lexicon lacks.
        cipher = dict(zip("aeioubcdfghklmnprtvw", "eiouacdfghklmnprtvwb", strict=True))
        return [table.with_columns(texts.str.to_lowercase().str.replace_many(cipher)) for table in tables]
    if language < 0.24:
        return [table.with_columns(texts.map_elements(_unspaced, pl.String)) for table in tables]
    return tables


def _shortlists(left, right):
    """Only the rows that have a look-alike nearby, as when a rough search has gone before."""
    alike = process.cdist(left["name"], right["name"], processor=str.lower, score_cutoff=62) > 0
    at = [(table["lon"].to_numpy() + 1j * table["lat"].to_numpy()) * METRES_PER_DEGREE for table in (left, right)]
    ours, theirs = np.nonzero(alike)
    is_near = np.abs(at[0][ours] - at[1][theirs]) < 2000
    return [left[np.unique(ours[is_near])], right[np.unique(theirs[is_near])]]


def _unspaced(text):
    return re.sub(r"[A-Za-z']{2,} ?", lambda word: in_han(word[0].strip().removesuffix("'s")), text)
