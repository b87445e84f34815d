"""Finds the place that a name means, with Open-Meteo's geocoder."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from lambda_function.language.detection import HAN, KANA, Language

Place = dict[str, Any]
Search = Callable[[dict[str, Any]], list[Place]]

CITY_POPULATION = 100_000
REGION_FIELDS = ("country", "country_code", "admin1", "admin2", "admin3")
BRITAIN = ("uk", "britain", "great britain")
# The geocoder knows towns. A prefecture stands for its capital, here where that has another name.
CAPITALS = {
    ("北海道", "hokkaido"): ("札幌", "Sapporo"),
    ("岩手", "iwate"): ("盛岡", "Morioka"),
    ("宮城", "miyagi"): ("仙台", "Sendai"),
    ("茨城", "ibaraki"): ("水戸", "Mito"),
    ("栃木", "tochigi"): ("宇都宮", "Utsunomiya"),
    ("群馬", "gunma"): ("前橋", "Maebashi"),
    ("埼玉", "saitama"): ("さいたま", "Saitama"),
    ("神奈川", "kanagawa"): ("横浜", "Yokohama"),
    ("石川", "ishikawa"): ("金沢", "Kanazawa"),
    ("山梨", "yamanashi"): ("甲府", "Kofu"),
    ("愛知", "aichi"): ("名古屋", "Nagoya"),
    ("三重", "mie"): ("津", "Tsu"),
    ("滋賀", "shiga"): ("大津", "Otsu"),
    ("兵庫", "hyogo"): ("神戸", "Kobe"),
    ("島根", "shimane"): ("松江", "Matsue"),
    ("香川", "kagawa"): ("高松", "Takamatsu"),
    ("愛媛", "ehime"): ("松山", "Matsuyama"),
    ("沖縄", "okinawa"): ("那覇", "Naha"),
}
# An address, from its largest part down: 東京都渋谷区, 大阪市北区 or 台北市信義區.
ADDRESS = "(北海道|東京都|京都府|大阪府|..+?[県縣])?(?:..+?郡(?=.+[町村]))?(..+?市(?=..))?(.+)"


def locate(place: str, language: Language, search: Search) -> Place | None:
    """Return the best match for "Paris", "Portland, ME" or 東京都渋谷区."""
    name, *regions = (part.strip() for part in re.split("[,、，]", place))
    if re.search(f"{HAN}|{KANA}", name) and (parts := re.fullmatch(ADDRESS, name.replace(" ", ""))):
        *larger, name = filter(None, parts.groups())
        # A ward or a village that is not known has the weather of the place around it.
        found = _best(name, [*larger[-1:], *regions], language, search, is_strict=bool(larger))
        return found or (locate("".join(larger), language, search) if larger else None)
    return _best(name, regions, language, search, is_strict=False)


def label(place: Place, language: Language) -> str:
    """Name it so that the person can tell it from its namesakes."""
    name = str(place.get("name", ""))
    around = str(place.get("admin1") or place.get("country") or "")
    if not around or _stem(name) in _stem(around):
        return name
    return f"{name}, {around}" if language == "en" else f"{name}（{around}）"


def _best(
    name: str, regions: list[str], language: Language, search: Search, *, is_strict: bool
) -> Place | None:
    wanted = [_names_of(region) for region in regions if region]
    # A region that we do not know may be another word for the right one, as Kansai is.
    is_strict = is_strict or any(len(names) > 1 for names in wanted)
    # Abroad the geocoder may have another name for a state: Bavaria for Bayern.
    abroad = {n[:2] for names in wanted for n in names if n[2:3] == "-"} - {"us", "ca", "au"}
    inside, outside = list[Place](), list[Place]()
    for query in _queries(name, language, has_region=bool(wanted)):
        results = search(query | {"count": 100 if wanted else 20})
        results.sort(key=lambda each: _only_begins(query["name"], each.get("name", "")))
        outside += [each for each in results if not is_strict or _lies_in(each, abroad)][:1]
        inside += [each for each in results if all(_lies_in(each, n) for n in wanted)][:1]
        # 大阪 is also the name of hamlets, while the city is filed as 大阪市.
        if inside and inside[-1].get("population", 0) >= CITY_POPULATION:
            break
    found = inside or outside
    return max(found, key=lambda each: each.get("population", 0), default=None)


def _only_begins(asked: str, name: str) -> bool:
    """The geocoder finds Tsukuba for Tsu. That it finds Mumbai for Bombay is right."""
    return _stem(name) != _stem(asked) and bool(
        re.match(rf"{re.escape(_fold(asked))}\w", _fold(name))
    )


def _queries(name: str, language: Language, has_region: bool) -> Iterator[dict[str, str]]:
    """Yield the searches to try. Each is in one language, and two characters match exactly."""
    bare = re.sub("(?i)(?<=..)(?:[県都府]|[ -](?:prefecture|ken))$", "", name)
    is_japanese = bare != name or bool(re.search(f"{KANA}|[町村]$", name))
    is_japanese |= name.endswith("区") and language != "zh-TW"
    if bare != name or not (has_region or language == "zh-TW"):
        for (kanji, latin), (capital, in_latin) in CAPITALS.items():
            if bare == kanji or _fold(bare) == latin:
                bare, is_japanese = f"{capital}市" if bare == kanji else in_latin, True
    in_japan = (
        {"countryCode": "JP"} if is_japanese and not re.fullmatch("[ァ-ヿ]+[市島州]?", name) else {}
    )
    if not re.search(f"{HAN}|{KANA}", bare):
        yield {"name": bare, "language": "en", **in_japan}
        return
    stem = re.sub("(?<=..)[市縣区區町村鎮鄉]$", "", bare)
    endings = ("",) if name[-1] in "区區町村鎮鄉" else ("", "市", "都", "府", "県")
    japanese = [(each, "ja") for each in (bare, *(stem + ending for ending in endings))]
    forms = (stem.replace("臺", "台"), stem.replace("台", "臺"))
    chinese = [(each, "zh") for each in (bare, *(f + e for e in endings[:2] for f in forms))]
    order = chinese + japanese if language == "zh-TW" else japanese[:4] + chinese + japanese[4:]
    for spelling, its_language in dict.fromkeys(japanese if in_japan else order):
        yield {"name": spelling, "language": its_language, **in_japan}


def _names_of(region: str) -> set[str]:
    """Return what the geocoder may call a region: Maine or Montenegro for ME, and US for USA."""
    region = re.sub(r"\s*\d[\d -]{3,}$", "", region) or region  # A postcode.
    names = {_stem(region)}
    if not region.isascii():
        return names
    import pycountry  # It takes a tenth of a second to load.

    code = region.replace(".", "").upper()
    for country in pycountry.countries:
        known = (
            country.alpha_2,
            country.alpha_3,
            country.name,
            getattr(country, "common_name", ""),
        )
        if code in map(str.upper, (*known, getattr(country, "official_name", ""))):
            names |= {country.alpha_2.lower(), _stem(country.name), country.alpha_3.lower()}
    for state in pycountry.subdivisions:
        is_short_for_it = state.country_code in ("US", "CA", "AU") and state.code[3:] == code
        if is_short_for_it or state.name.upper() == code:
            names |= {_stem(state.name), state.code.lower()}
    names |= {"hk", "mo"} if "cn" in names else set()
    return names | {"gb"} if code.lower() in BRITAIN else names


def _lies_in(place: Place, names: set[str]) -> bool:
    return any(
        _stem(str(place.get(field, ""))) in names for field in REGION_FIELDS if field in place
    )


def _stem(name: str) -> str:
    ending = "(?<=..)(?:[市都府県縣区區町村]|[ -](?:prefecture|ken|city|county|shi))$"
    stem = re.sub(ending, "", _fold(name).replace("臺", "台"))
    return re.sub(r"^the |\W", "", stem)


def _fold(text: str) -> str:
    """Drop case and accents."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", plain).casefold()
