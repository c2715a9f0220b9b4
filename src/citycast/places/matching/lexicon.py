"""What the common words of place names mean. English is covered best; any other word is judged by its rarity."""

PLAIN, FILLER, NUMBER, QUALIFIER, PART, WAY, GENERAL, TRADE, SITE = range(9)

SPELLINGS = {
    "st": "street str strasse", "rd": "road", "ave": "avenue av", "blvd": "boulevard", "dr": "drive doctor",
    "ln": "lane", "pl": "place", "sq": "square", "cres": "crescent", "terrace": "ter terr tce", "hwy": "highway",
    "pkwy": "parkway", "court": "ct", "jalan": "jln", "lorong": "lor", "mount": "mt", "fort": "ft", "garden": "gdn",
    "block": "blk", "building": "bldg", "centre": "center ctr cntr", "theatre": "theater", "station": "stn sta",
    "north": "nth", "south": "sth", "upper": "upp", "opposite": "opp", "before": "bef", "after": "aft",
    "junior": "jr", "primary": "pri", "secondary": "sec", "school": "sch", "international": "intl",
    "national": "natl", "department": "dept", "apartment": "apt", "condominium": "condo", "headquarter": "hq",
    "brother": "bro bros", "market": "mkt", "park": "pk", "cafe": "caffe", "barbecue": "bbq", "and": "n und et",
    "1": "one first", "2": "two second ii", "3": "three third iii", "4": "four fourth iv", "5": "five fifth",
    "6": "six", "7": "seven", "8": "eight", "9": "nine", "10": "ten", "11": "eleven", "12": "twelve",
}  # fmt: skip
"""One spelling -> the others."""
PHRASES = (
    *("car park", "bus stop", "bus station", "taxi stand", "taxi rank", "post office", "guest house", "food court"),
    *("petrol station", "gas station", "filling station", "service station", "fire station", "police station"),
    *("car wash", "drive thru", "play park", "bed and breakfast", "b and b", "take away", "multi storey"),
)
"""Read as one word, since a car park is no park."""

ROLES = {
    FILLER: "the and of at in on by for de du des la le les el los da di der die das am im ltd limited pte pty llc "
    "llp inc co corp company plc gmbh sdn bhd oy ab sa no",
    QUALIFIER: "north south east west northeast northwest southeast southwest upper lower old new former little "
    "greater primary secondary junior senior middle high infant opposite before after annex annexe extension",
    PART: "carpark parking multistorey mscp lot lobby entrance exit gate toilet restroom pool playground playpark "
    "reception rooftop roof deck room level floor basement platform canteen cafeteria atm busstop taxistand "
    "taxirank carwash lift pitch field auditorium ballroom ward wing pavilion atrium lab",
    WAY: "st rd ave blvd dr ln pl sq cres terrace hwy pkwy way walk close row loan link rise view grove quay bridge "
    "circle trail path expressway jalan lorong rue via calle avenida platz weg",
    GENERAL: "shop store centre house express local extra outlet branch service group studio international outlet "
    "office building block tower original family city town public community superstore boutique",
}
KINDS = {
    TRADE: (
        "restaurant cafe coffee bar pub inn tavern arms bistro brasserie grill kitchen diner eatery eating takeaway "
        "pizza pizzeria burger sushi noodle bakery baker deli tea lounge cuisine food dining steakhouse seafood "
        "barbecue sandwich chip wine cocktail espresso chinese indian italian thai japanese korean mexican french "
        "vietnamese ristorante trattoria restaurante ravintola drivethru",
        "hotel motel hostel guesthouse lodge inn resort suite bedandbreakfast bandb apartment",
        "supermarket market grocery food mart minimart convenience wine liquor book bookshop bookstore gift "
        "furniture florist jeweller jewelry shoe clothing fashion hardware butcher newsagent",
        "pharmacy chemist drug clinic medical dental dentist surgery practice health optician veterinary vet",
        "salon hair hairdresser hairdressing barber beauty nail spa",
        "bank banking credit insurance",
        "petrolstation gasstation fillingstation servicestation fuel garage motor auto",
        "gym fitness yoga sport club",
        "theatre cinema gallery museum art",
    ),
    SITE: (
        "school academy college university institute campus kindergarten nursery preschool elementary childcare",
        "church chapel cathedral kirk parish temple mosque masjid synagogue",
        "park garden reserve wood common green",
        "station mrt lrt metro subway railway train tram interchange busstation terminal airport",
        "condominium apartment residence estate court mansion villa height village",
        "mall plaza shopping complex arcade retail",
        "hospital infirmary polyclinic",
        "stadium arena golf leisure swimming tennis",
        *("library", "postoffice", "firestation", "police policestation", "cemetery graveyard", "hall", "embassy"),
        *("foodcourt hawker", "hill mount peak", "lake reservoir loch pond", "river creek canal", "beach bay"),
    ),
}
"""Words for a kind of place, a line for each kind. A business often goes without its word, and a site seldom does."""
