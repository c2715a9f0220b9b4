"""A stretch of OpenStreetMap's places, given addresses and the look-alikes that a real city has and a sample lacks."""

import random
import re
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree


def words(text):
    return [word.strip() for word in text.split(",")]


WAYS = words("Street, Street, Road, Road, Avenue, Drive, Lane, Place, Terrace, Crescent, Square, Way, Gardens, Mews")
LOCAL_KINDS = words(
    "Park, Library, Primary School, Secondary School, High School, Junior College, Community Centre, Community Club, "
    "Station, Bus Interchange, Post Office, Police Station, Fire Station, Parish Church, Methodist Church, Mosque, "
    "Medical Centre, Dental Practice, Pharmacy, Hospital, Hotel, Guest House, Inn, Bar, Cafe, Mall, Plaza, Market, "
    "Food Centre, Golf Club, Bowling Club, Tennis Club, Stadium, Swimming Complex, Sports Hall, Cemetery, Court, View, "
    "Heights, Green, Tower, Residences, Point, House, Lodge, Road, Street, Avenue, Bridge, Hill, East, West, North, "
    "Central, Industrial Estate, Garage, Nursery, Gallery, Theatre, Allotments, Depot, Fish Bar, Stores, Hub, Vista"
)
PARTS = words(
    "Car Park, Carpark, Parking, Parking Lot, Bus Stop, Taxi Stand, Lobby, Entrance, Swimming Pool, Gym, Playground, "
    "Cafe, Bar, Restaurant, Canteen, Food Court, Gift Shop, Library, Toilet, ATM, Petrol Station, Pharmacy, Spa, Hall, "
    "Auditorium, Tennis Court, Field, Roof Garden, Office, Lounge, Platform 2, Exit B, Level 3, Room 12, Annex, "
    "Ticket Counter, Function Room, BBQ Pit, Station, Visitor Centre, Loading Bay"
)
SERIES = words(
    "Blk {n}, Block {n}, Blk {n} {street}, {n} {street}, {area} Avenue {n}, {area} Street {n}, {area} Tower {n}, "
    "Gate {n}, Car Park {n}, Bus Stop {n}, Opp Blk {n}, Terminal {n}, {area} Hall {n}, Lecture Theatre {n}, Bus {n}"
)
BESIDE = words("Opp {}, Opposite {}, Before {}, After {}, {} East, {} North, {} II, {} Extension, Old {}")
NAMELESS = words("Playground, Car Park, Coffee Shop, Food Court, Swimming Pool, Post Office, Bus Stop, Gym, Library")
SHORT_TABLE = 15
POSTCODE_CELLS_M = (40, 120, 2500)
"""One for a building, for a few doors, or for a district."""


@dataclass(frozen=True)
class Place:
    name: str
    at: complex
    tag: str = ""
    size_m: float = 0
    """How far from its middle a source may rightly put it."""
    host: str = ""
    is_derived: bool = False
    """Named after something else, so that nobody would leave out the words that tell the two apart."""


class World:
    def __init__(self, names, positions, tags, rng: random.Random):
        self.rng = rng
        self.stock = sorted({word for name in names for word in re.findall(r"\b[A-Z][a-z]{3,}\b", name)} | {"Alder"})
        self.salt, self.postcode_m = rng.random(), rng.choice(POSTCODE_CELLS_M)
        real = [Place(*row, size_m=self._size(row[0])) for row in zip(names, positions, tags, strict=True)]
        self.places, self.real = list(real), real
        rates = {self._parts: 0.2, self._tenants: 0.08, self._locals: 0.14, self._series: 0.07, self._branches: 0.12}
        for family, most in (rates | {self._alike: 0.3, self._twins: 0.16, self._next_door: 0.6}).items():
            for _ in range(round(len(real) * rng.uniform(0, most) + rng.random() * 0.7)):
                self.places += family(rng.choice(real))
        # A short table cannot show which names are chains', so any of its names may have a branch.
        for place in real[: int(SHORT_TABLE * rng.random())] if len(real) <= SHORT_TABLE else ():
            self.places.append(replace(place, at=self.near(place, 80, 2000)))
        self.places = _without_repeats(self.places)

    def _size(self, name):
        is_wide = re.search(r"Park$|Golf|Cemetery|Universi|Hospital|Lake|Beach|Hill$|Road$|Street$|Avenue", name)
        return 120 if is_wide else 30 if re.search("School|College|Mall|Plaza|Station|Stadium|Estate", name) else 0

    def _of_cell(self, at, width, height):
        return random.Random(hash((self.salt, width, at.real // width, at.imag // height)))

    def area(self, at):
        cell = self._of_cell(at, 1100, 1100)
        return " ".join(cell.choices(self.stock, k=cell.choice((1, 1, 2))))

    def street(self, at):
        cell = self._of_cell(at, 800, 110)
        return f"{self.area(at) if cell.random() < 0.3 else cell.choice(self.stock)} {cell.choice(WAYS)}"

    def number(self, at):
        return int(at.real % 800 // min(self.postcode_m, 45) * 7 + self._of_cell(at, 40, 40).randrange(1, 8))

    def postcode(self, at):
        fine = self._of_cell(at, self.postcode_m, self.postcode_m).randrange(1000)
        return f"{self._of_cell(at, 2500, 2500).randrange(100, 1000)}{fine:03}"

    def near(self, place, low_m, high_m):
        metres = low_m * (high_m / low_m) ** self.rng.random()
        if high_m >= 2000 and self.rng.random() < 0.4:
            # Unrelated places are spread over the ground, and so are mostly far.
            metres = max(high_m * self.rng.random() ** 0.5, low_m)
        return place.at + metres * np.exp(2j * np.pi * self.rng.random())

    def _within(self, inner, host):
        form = self.rng.choice(("{0} @ {1}", "{0}, {1}", "{1} {0}", "{1} {0}", "{0} ({1})", "{0} {1}", "{1} - {0}"))
        return Place(
            form.format(inner, host.name), self.near(host, 8, self.rng.choice((150, 150, 2000))), is_derived=True
        )

    def _parts(self, host):
        if self.rng.random() < 0.15:
            return [Place(self.rng.choice(BESIDE).format(host.name), self.near(host, 15, 600), is_derived=True)]
        if self.rng.random() < 0.25:
            return [self._within(self.rng.choice(self.real).name.split()[0], host)]
        if self.rng.random() < 0.3:
            return [self._within(self.rng.choice(words("Cafe, Shop, Bar, Restaurant, Car Park")), host)]
        return [self._within(part, host) for part in self.rng.sample(PARTS, self.rng.randint(1, 2))]

    def _tenants(self, place):
        """A mall, and shops that a source may name after it."""
        ending = self.rng.choice(words("Mall, Plaza, Centre, Square, Point, City, Junction, Station, Terminal"))
        first = self.area(place.at) if self.rng.random() < 0.5 else self.rng.choice(self.stock)
        mall = Place(f"{first} {ending}", self.near(place, 50, 500), size_m=30)
        own = [Place(" ".join(self.rng.choices(self.stock, k=count)), 0, "cafe") for count in (1, 2, 2)]
        shops = self.rng.sample([*own, self._brand(), self._brand()], self.rng.randint(1, 5))
        return [mall, *(replace(shop, at=self.near(mall, 8, 90), host=mall.name, size_m=0) for shop in shops)]

    def _locals(self, place):
        area = self.area(place.at) if self.rng.random() < 0.7 else self.street(place.at)
        names = [f"{area} {kind}" for kind in self.rng.sample(LOCAL_KINDS, self.rng.choice((2, 2, 3, 6)))]
        names += [area] * (self.rng.random() < 0.3)
        return [
            Place(
                name,
                self.near(place, 15, self.rng.choice((300, 900, 2000))),
                size_m=self._size(name),
                is_derived=True,
            )
            for name in names
        ]

    def _series(self, place):
        form, first = self.rng.choice(SERIES), self.rng.choice((1, self.rng.randrange(10, 900)))
        count = self.rng.randint(2, 5)
        numbers = self.rng.choice(
            [range(first, first + count)] * 3 + ["ABCDE"[:count], [f"{first}{end}" for end in ("", *"ABC")]]
        )
        about = {"street": self.street(place.at), "area": self.area(place.at)}
        names = [form.format(n=number, **about) for number in numbers]
        return [Place(name, self.near(place, 20, 400), size_m=self._size(name), is_derived=True) for name in names]

    def _brand(self):
        """A few chains are large, and many small."""
        return self.real[int(len(self.real) / 12 * self.rng.random() ** 3)]

    def _branches(self, place):
        brand = self._brand() if self.rng.random() < 0.8 else Place(self.rng.choice(NAMELESS), 0)
        return [
            replace(brand, at=self.near(place, 80, self.rng.choice((500, 2000))), size_m=0)
            for _ in range(self.rng.randint(1, 4))
        ]

    def _alike(self, place):
        """A name with one word swapped, added or a letter or two off."""
        parts = place.name.split()
        index, way = self.rng.randrange(len(parts)), self.rng.random()
        if way < 0.55:
            parts[index] = self.rng.choice(self.stock)
        elif way < 0.75:
            parts.insert(
                self.rng.choice((0, index)), self.rng.choice([*words("New, Old, Upper, North"), *self.stock[:9]])
            )
        else:
            letters = list(parts[index])
            for _ in range(1 + len(letters) // 6):
                letters[self.rng.randrange(len(letters))] = self.rng.choice("aeioulnrst")
            parts[index] = "".join(letters)
        return [Place(" ".join(parts), self.near(place, 12 if way < 0.55 else 60, 2000), place.tag, is_derived=True)]

    def _next_door(self, place):
        """Another name altogether, or another of the same trade, nearer than two sources' points need be."""
        own = self.rng.choices(self.stock, k=self.rng.choice((1, 1, 2)))
        *start, last = place.name.split()
        ending = self.rng.choice(([], [self.rng.choice(LOCAL_KINDS)], [last] * bool(start), [last] * bool(start)))
        parts = [start[0], *own] if start and self.rng.random() < 0.2 else [*own, *ending]
        return [Place(" ".join(parts), self.near(place, 3, 80), place.tag, is_derived=True)]

    def _twins(self, place):
        """The same name for another thing, or for another trade."""
        if self.rng.random() < 0.12:
            return [replace(place, at=self.near(place, 250, 2000))]
        stem = " ".join(place.name.split()[: self.rng.randint(1, 2)])
        return [Place(f"{stem} {self.rng.choice(LOCAL_KINDS)}", self.near(place, 20, 2000), is_derived=True)]


def _without_repeats(places):
    """Two entries of nearly one name at nearly one spot are one place, which would be labelled two."""
    close = cKDTree([(place.at.real, place.at.imag) for place in places]).query_pairs(250)
    spelled = [re.sub(r"^the |\W", "", place.name.lower()) for place in places]
    repeats = {
        later
        for first, later in close
        if spelled[first] == spelled[later] and abs(places[first].at - places[later].at) < 80 + 2 * places[first].size_m
    }
    return [place for number, place in enumerate(places) if number not in repeats]
