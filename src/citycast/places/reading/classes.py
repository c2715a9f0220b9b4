"""SpaBERT's nine classes: the values of OpenStreetMap's `amenity` tag, grouped as its wiki groups them."""

_TAGS = {
    "education": "college dancing_school driving_school first_aid_school kindergarten language_school library "
    "music_school research_institute school surf_school toy_library traffic_park training university",
    "entertainment_arts_culture": "arts_centre brothel casino cinema community_centre conference_centre events_venue "
    "exhibition_centre fountain gambling love_hotel music_venue nightclub planetarium public_bookcase social_centre "
    "stage stripclub studio swingerclub theatre",
    "facilities": "bbq bench dog_toilet dressing_room drinking_water give_box lounge mailroom parcel_locker shelter "
    "shower telephone toilet toilets water_point watering_place",
    "financial": "atm bank bureau_de_change money_transfer payment_centre payment_terminal",
    "healthcare": "baby_hatch clinic dentist doctors hospital nursing_home pharmacy social_facility veterinary",
    "public_service": "courthouse fire_station police post_box post_depot post_office prison ranger_station town_hall "
    "townhall",
    "sustenance": "bar biergarten cafe fast_food food_court ice_cream pub restaurant",
    "transportation": "bicycle_parking bicycle_rental bicycle_repair_station bicycle_wash boat_rental boat_sharing "
    "bus_station car_rental car_sharing car_wash charging_station compressed_air driver_training ferry_terminal fuel "
    "grit_bin motorcycle_parking parking parking_entrance parking_space taxi vehicle_inspection weighbridge",
    "waste_management": "recycling recycling_clothes recycling_glass recycling_metal sanitary_dump_station "
    "waste_basket waste_disposal waste_transfer_station",
}

CLASSES = tuple(_TAGS)
CLASS_OF_TAG = {tag: name for name, tags in _TAGS.items() for tag in tags.split()}
"""Also holds the spellings of Geofabrik's extracts, such as `town_hall`."""
