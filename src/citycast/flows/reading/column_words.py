"""What the words of a column's name say about it, in the languages in which counts and trips are mostly published."""

import functools
import re
import unicodedata

from citycast.tables.columns import words_of


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


START = _set(
    "start started starting begin pickup pu origin orig from departure depart checkout unlock boarding origen retiro "
    "inicio origem retirada depart debut abfahrt von partenza 대여 출발"
)
END = _set(
    "end ended ending finish finished dropoff do destination dest to until arrival return returned checkin lock "
    "alighting destino arribo fin devolucao arrivee retour ankunft ende ziel bis nach arrivo 반납 도착"
)
RENTAL = _set("rental rent hire")
"""These mark a trip's start, unless another word names an end."""
TIME = _set("time date datetime timestamp at ms fecha hora heure datum zeit uhrzeit data hour 일시 시간 일자")
PLACE = _set(
    "area zone station sensor counter stop site location detector cell region district place kiosk terminal hub "
    "countline segment link ward beat precinct borough tract neighborhood neighbourhood county "
    "zaehlstelle zahlstelle standort haltestelle messstelle bezirk compteur arret gare estacion estacao parada zona "
    "point emplacement stazione locatie meetpunt telpunt 대여소 역 정류장"
)
ID = _set("id code number no nr num key pk fk uuid guid identifier identifiant codigo numero nummer kennung 번호")
NAME = _set("name label title nom libelle nombre nome naam bezeichnung 명")
LATITUDE, LONGITUDE = _set("lat latitude latitud"), _set("lon lng long longitude longitud")
RECORD = _set("ride trip rental journey booking viaje recorrido event incident collision crash call record unique")
"""With a word of `ID`, these name a row's own id."""
TOTALS = _set(
    "count counts ridership volume vol trips rides journeys flow inflow outflow entries exits boardings alightings "
    "footfall visits visitors validations pickups dropoffs departures arrivals traffic comptage intensidad viajes "
    "rentals hires checkouts fahrten conteo zaehlstand zahlstand"
)
"""No single trip or event has such a column."""
AMOUNTS = _set(
    "total sum value n nb cnt qty quantity target passengers riders people persons pedestrians cyclists bikes bicycles "
    "vehicles cars customers users events calls incidents anzahl gesamt summe aantal cantidad pasajeros"
)
"""A single trip or event may well have such a column."""
KIND = _set(
    "direction dir heading bound class category type kind fare ticket payment mode lane channel line route gender sex "
    "group turnstile scp gate entrance device richtung sens categorie titre tipo sentido linea ligne richting "
    "destination"
)
SUMS = _set("total totals grandtotal sum all both gesamt summe totale totaal")
FILLER = _set(
    "of the de del du la is in per and local utc today number num estimated average avg mean min max daily hourly"
)
_WEATHER = _set(
    "weather weathersit temperature temp atemp tmin tmax tavg humidity hum precipitation precip prcp rain rainfall "
    "snow snowfall wind windspeed gust visibility dew dewpoint solar radiation sunshine cloud clouds cloudcover "
    "pressure temperatur niederschlag regen bewoelkung bewolkung sonnenstunden wetter pluie meteo temperatura lluvia"
)
_CALENDAR = _set(
    "year yr month mnth mdate day weekday dayofweek dow doy week quarter hour minute holiday holidays weekend workday "
    "workingday season seasons daytype jahr monat woche wochentag feiertag annee mois semaine jour ferie mes dia"
)
_FLAGS = _set("status flag flags valid validity quality error imputed qc")
_MEASURES = _set(
    "speed vmed velocidad vitesse geschwindigkeit percent percentage pct ratio duration distance length price cost "
    "mph kph kmh elevation altitude capacity periodo ocupacion carga cumulative"
)
_ATTRIBUTES = _set("age fare tip injured killed severity zip zipcode postcode direction lane low high x coordinate")
_QUALIFIERS = _set(
    "speed point depth cover air relative feels like public school bank working functioning type code all h"
)
_ROW_NUMBERS = _set("id index unnamed0 column1 objectid fid rowid row instant")
_WEATHER_UNIT = re.compile(r"(?i)[°℃℉]|[(\[]\s*(mm|cm|m/s|hpa|mj/m2|w/m2)\s*[)\]]")
_OTHER_UNIT = re.compile(r"(?i)%|[(\[]\s*(km/h|kph|mph)\s*[)\]]")
_GLUED = START | END | RENTAL | TIME | PLACE | ID | NAME | LATITUDE | LONGITUDE | RECORD | TOTALS | SUMS
_KNOWN = _GLUED | AMOUNTS | KIND | FILLER | _WEATHER | _CALENDAR | _FLAGS | _MEASURES | _ATTRIBUTES


@functools.lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """Without accents, and taken apart where known words were run together, as in `STARTSTATIONNAME`."""
    bare = "".join(letter for letter in unicodedata.normalize("NFKD", name) if not unicodedata.combining(letter))
    text = " ".join(words_of(unicodedata.normalize("NFC", bare)))
    text = re.sub(r"\b(pick|drop|check) (up|off|in|out)\b", r"\1\2", text)
    return tuple(part for word in text.split() for part in _parts(word) or (word,))


def has(name: str, *vocabularies: frozenset[str]) -> bool:
    return any(not vocabulary.isdisjoint(words(name)) for vocabulary in vocabularies)


def is_id(name: str) -> bool:
    """`Base Number` is one; `Number of trips` and `num_crimes` are not."""
    own = words(name)
    numbers = {"number", "num", "no", "nr", "numero"}
    return bool(own) and (has(name, ID - numbers) or (len(own) > 1 and own[-1] in numbers and not names_amount(name)))


def names_amount(name: str) -> bool:
    return has(name, TOTALS, AMOUNTS) or words(name)[:2] in (("number", "of"), ("nombre", "de"), ("no", "of"))


def names_totals(name: str) -> bool:
    """`ridership` and `Number of trips` do; a trip's `passenger_count` and its fare, `Trip Total`, do not."""
    return has(name, TOTALS) and set(words(name)) <= TOTALS | FILLER | RECORD | {"total", "sum", "n", "nb"}


def why_no_count(name: str, *, may_be_a_place: bool) -> str | None:
    """What completes "Ignored as ...". A counter may stand on Snow Hill, so one word says little of a place's name."""
    own = set(words(name))
    if "".join(words(name)) in _ROW_NUMBERS:
        return "a row's number"
    if own & _FLAGS and not (may_be_a_place and own & {"flag", "flags", "quality"} and len(own) > 1):
        return "a status flag"
    if _WEATHER_UNIT.search(name.replace("N°", "").replace("n°", "")):
        return "weather"
    if _OTHER_UNIT.search(name):
        return "another measure"
    if not may_be_a_place and is_id(name):
        return "an id"
    # Kinds of event, such as "Bus Stop Shelter", name features too.
    if len({word for word in own - _KNOWN - _QUALIFIERS if word.isalpha() and len(word) > 1}) > 1:
        return None
    for reason, vocabulary in (("weather", _WEATHER), ("calendar", _CALENDAR), ("another measure", _MEASURES)):
        if may_be_a_place:
            rest = set(words(re.sub(r"\(.*\)|\[.*\]|_\d+[mh]$", "", name))) - FILLER - _QUALIFIERS
            if own & vocabulary and rest <= vocabulary:
                return reason
        elif own & vocabulary and (vocabulary is _MEASURES or not has(name, TOTALS, AMOUNTS - {"total", "sum"})):
            return reason
    describes = own & (_ATTRIBUTES | PLACE | LATITUDE | LONGITUDE) and not any(word.isdigit() for word in own)
    if describes and not may_be_a_place and not has(name, TOTALS, AMOUNTS - {"total", "persons"}):
        return "an attribute"
    return None


@functools.lru_cache(4096)
def _parts(word: str) -> tuple[str, ...]:
    if word in _KNOWN:
        return (word,)
    for cut in range(len(word) - 1, 0, -1):
        if word[:cut] in _GLUED and word[cut:] not in ("n", "x") and (rest := _parts(word[cut:])):
            return (word[:cut], *rest)
    return ()
