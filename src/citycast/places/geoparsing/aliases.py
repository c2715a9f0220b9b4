"""English abbreviations and irregular demonyms that gazetteers seldom hold. Keys are lower-case letters alone."""

_ALIASES = """
Alabama: al ala; Alaska: ak; Arizona: az ariz; Arkansas: ar ark; California: ca cal calif; Colorado: co colo;
Connecticut: ct conn; Delaware: de del; Florida: fl fla; Georgia: ga; Hawaii: hi; Idaho: id; Illinois: il ill;
Indiana: in ind; Iowa: ia; Kansas: ks kan kans; Kentucky: ky; Louisiana: la; Maine: me; Maryland: md;
Massachusetts: ma mass; Michigan: mi mich; Minnesota: mn minn; Mississippi: ms miss; Missouri: mo; Montana: mt mont;
Nebraska: ne neb nebr; Nevada: nv nev; New Hampshire: nh; New Jersey: nj; New Mexico: nm; New York: ny;
North Carolina: nc; North Dakota: nd; Ohio: oh; Oklahoma: ok okla; Oregon: or ore; Pennsylvania: pa penn;
Rhode Island: ri; South Carolina: sc; South Dakota: sd; Tennessee: tn tenn; Texas: tx tex; Utah: ut; Vermont: vt;
Virginia: va; Washington: wa wash; West Virginia: wv wva; Wisconsin: wi wis wisc; Wyoming: wy wyo;
Alberta: ab alta; British Columbia: bc; Manitoba: mb; New Brunswick: nb; Newfoundland and Labrador: nl newfoundland;
Nova Scotia: ns; Ontario: on ont; Prince Edward Island: pei; Quebec: qc que; Saskatchewan: sk sask;
New South Wales: nsw; Queensland: qld; South Australia: sa; Tasmania: tas; Victoria: vic; Western Australia: wa;
Northern Territory: nt; Australian Capital Territory: act;
United States: us usa america unitedstatesofamerica; United Kingdom: uk britain greatbritain gb;
Europe: eu europeanunion;
United Arab Emirates: uae emirates; South Africa: sa; New Zealand: nz; Saudi Arabia: ksa; Papua New Guinea: png;
Democratic Republic of the Congo: drc drcongo congo; Republic of the Congo: congo; China: prc peoplesrepublicofchina;
North Korea: dprk; South Korea: korea republicofkorea; Russia: russianfederation; The Netherlands: holland;
Vatican: holysee vaticancity; Czechia: czechrepublic; Myanmar: burma; Ivory Coast: côtedivoire cotedivoire;
Turkey: türkiye turkiye; Eswatini: swaziland; North Macedonia: macedonia; Bosnia and Herzegovina: bosnia;
Trinidad and Tobago: trinidad; Palestinian Territory: palestine; Gaza Strip: gaza; Timor Leste: easttimor;
Washington: washingtondc dc; Washington, D.C.: dc; District of Columbia: dc;
New York City: nyc ny newyork; Los Angeles: la; San Francisco: sf; Philadelphia: phila philly; Las Vegas: vegas
"""
_DEMONYMS = """
United States: american; United Kingdom: british briton brit; England: english; Scotland: scottish scot; Wales: welsh;
Ireland: irish; France: french; Spain: spanish spaniard; Portugal: portuguese; The Netherlands: dutch;
Switzerland: swiss; Denmark: danish dane; Norway: norwegian; Sweden: swedish swede; Finland: finnish finn;
Poland: polish pole; Czechia: czech; Greece: greek; Cyprus: cypriot; Turkey: turkish turk; Montenegro: montenegrin;
Kosovo: kosovar; Bosnia and Herzegovina: bosnian; North Macedonia: macedonian; Monaco: monegasque;
Lebanon: lebanese; Saudi Arabia: saudi; United Arab Emirates: emirati; Palestinian Territory: palestinian;
Gaza Strip: gazan; Azerbaijan: azeri; Thailand: thai; Laos: lao laotian; Myanmar: burmese; Philippines: filipino;
South Korea: korean; North Korea: korean; New Zealand: kiwi; Australia: aussie; Peru: peruvian; Panama: panamanian;
Honduras: honduran; El Salvador: salvadoran; Dominican Republic: dominican; Barbados: barbadian; Bahamas: bahamian;
Trinidad and Tobago: trinidadian; Ivory Coast: ivorian; Democratic Republic of the Congo: congolese;
Republic of the Congo: congolese; Madagascar: malagasy; Mozambique: mozambican; Ghana: ghanaian; Niger: nigerien;
Burkina Faso: burkinabe; Mauritius: mauritian; Maldives: maldivian; Texas: texan; Kansas: kansan; Illinois: illinoisan
"""


def _parsed(table: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, forms in (entry.split(":") for entry in table.split(";")):
        for form in forms.split():
            names.setdefault(form, []).append(name.strip())
    return names


ALIASES, DEMONYMS = _parsed(_ALIASES), _parsed(_DEMONYMS)
