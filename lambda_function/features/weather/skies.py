"""The WMO's weather codes, in English, Japanese and Traditional Chinese."""

from lambda_function.language.detection import LANGUAGES, Language

SKIES = {
    (0,): ("clear", "快晴", "晴朗"),
    (1,): ("mainly clear", "晴れ", "大致晴朗"),
    (2,): ("partly cloudy", "晴れ時々くもり", "多雲"),
    (3,): ("overcast", "くもり", "陰天"),
    (45, 48): ("fog", "霧", "有霧"),
    (51,): ("light drizzle", "弱い霧雨", "有毛毛雨"),
    (53,): ("drizzle", "霧雨", "有毛毛雨"),
    (55,): ("dense drizzle", "強い霧雨", "有綿密細雨"),
    (56, 57): ("freezing drizzle", "着氷性の霧雨", "有凍毛毛雨"),
    (61,): ("light rain", "小雨", "有小雨"),
    (63,): ("rain", "雨", "有雨"),
    (65,): ("heavy rain", "大雨", "有大雨"),
    (66, 67): ("freezing rain", "着氷性の雨", "有凍雨"),
    (71,): ("light snow", "小雪", "有小雪"),
    (73,): ("snow", "雪", "有雪"),
    (75,): ("heavy snow", "大雪", "有大雪"),
    (77,): ("snow grains", "霧雪", "有米雪"),
    (80,): ("light showers", "弱いにわか雨", "有小陣雨"),
    (81,): ("showers", "にわか雨", "有陣雨"),
    (82,): ("violent showers", "激しいにわか雨", "有強陣雨"),
    (85,): ("snow showers", "にわか雪", "有陣雪"),
    (86,): ("heavy snow showers", "強いにわか雪", "有強陣雪"),
    (95,): ("thunderstorm", "雷雨", "有雷雨"),
    (96, 99): ("thunderstorm with hail", "ひょうを伴う雷雨", "有雷雨和冰雹"),
}


def sky(code: object, language: Language) -> str:
    found = (words[LANGUAGES.index(language)] for codes, words in SKIES.items() if code in codes)
    return next(found, "")
