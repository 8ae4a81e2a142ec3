"""Texts in XTTS's languages: the messages of GTK and GLib, and numbers drawn from a seed."""

import gettext
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bench.common.process import BenchmarkError

PLACEHOLDER = re.compile(r"%[-\d.$'l]*[sdu]")


@dataclass(frozen=True)
class Habits:
    """How a language writes numbers, and its abbreviations. The lists have spaces between."""

    thousands: str
    point: str
    ordinals: str
    abbreviations: str


LANGUAGES = {
    "en": Habits(",", ".", "st nd rd th", "Mrs. Mr. Dr. St. Co. Jr. Gen. Drs. Lt. Capt. Ltd. Ft."),
    "es": Habits(".", ",", "º ª er o as", "Sra. Sr. Dr. Dra. St. Co. Jr. Ltd."),
    "fr": Habits(" ", ",", "er re e ème", "Mme. Mr. Dr. St. Co. Jr. Ltd."),
    "de": Habits(".", ",", ". º", "Fr. Dr. St. Co. Jr."),
    "pt": Habits(".", ",", "º ª o as", "Sra. Sr. Dr. Dra. St. Co. Jr. Ltd."),
    "it": Habits(".", ",", "º ° ª o i", "Sig. Dr. St. Co. Jr. Ltd."),
    "pl": Habits(" ", ",", "º . th", "P. M. Dr. Sw. Jr."),
    "cs": Habits(" ", ",", ".", "Dr. Ing. P."),
    "ru": Habits(" ", ",", "-й -я -е -ое -го", "Г-жа г-н Д-р"),  # noqa: RUF001
    "nl": Habits(".", ",", "e de ste", "Dhr. Mevr. Dr. Jhr."),
    "tr": Habits(".", ",", ". inci uncu", "B. Byk. Dr."),
    "hu": Habits(" ", ",", ". adik ik", "Dr. B. Nőv."),
    "ar": Habits(",", ".", "ون ين ث", "د."),
    "hi": Habits(",", ".", "st th", "डॉ."),
}


def messages(language: str) -> list[str]:
    """Of five words or more."""
    folder = Path("/usr/share/locale", "en_GB" if language == "en" else language, "LC_MESSAGES")
    found: set[str] = set()
    for path in (folder / f"{name}.mo" for name in ("gtk30", "gtk30-properties", "glib20")):
        if not path.exists():
            raise BenchmarkError(f"There is no {path}. `scripts/install.sh catalogues` brings it.")
        with path.open("rb") as file:
            found.update(vars(gettext.GNUTranslations(file))["_catalog"].values())
    return sorted(text for text in found if len(text.split()) >= 5 and len(text) <= 160)


def digits(draw: random.Random, fewest: int, most: int) -> str:
    """Zeros, ones and twos have rules of their own, so some numbers are rich in them."""
    choices = draw.choice(["0123456789", "0123456789", "00000112345", "0000000012"])
    rest = draw.choices(choices, k=draw.randint(fewest, most) - 1)
    return draw.choice("123456789") + "".join(rest)


def places(draw: random.Random, most: int) -> str:
    return "".join(draw.choices("00123456789", k=draw.randint(1, most)))


def filling(draw: random.Random, habits: Habits) -> str:
    small, sign = digits(draw, 1, 3), draw.choice("£$€")
    grouped = f"{int(digits(draw, 4, 10)):,}".replace(",", habits.thousands)
    amount = draw.choice([small, digits(draw, 1, 6), small + habits.point + places(draw, 2)])
    return draw.choice(
        [
            small,
            digits(draw, 4, 7),
            grouped,
            small + habits.point + places(draw, 3),
            draw.choice([sign + amount, amount + sign, f"{amount} {sign}"]),
            small + draw.choice(habits.ordinals.split()),
            draw.choice(habits.abbreviations.split()) + " Ito",
            draw.choice([f"{small}%", f"#{small}", f"{small} °C", "A&B", "a@b.org", '"İ"']),
        ]
    )


def sentences(language: str, seed: int) -> Iterator[str]:
    """Every fourth is as it was written. The others gain numbers, abbreviations and signs."""
    draw, habits, texts = random.Random(seed), LANGUAGES[language], messages(language)
    draw.shuffle(texts)
    for index, text in enumerate(texts):
        if index % 4:
            words = PLACEHOLDER.sub(lambda _: filling(draw, habits), text).split(" ")
            for _ in range(2):
                words.insert(draw.randint(0, len(words)), filling(draw, habits))
            text = " ".join(words)
        yield text


def numbers(language: str, seed: int, up_to: int) -> Iterator[list[str]]:
    """Lists of one kind each: every cardinal and ordinal `up_to` a number, and random others."""
    draw, habits = random.Random(seed), LANGUAGES[language]
    ending, some = habits.ordinals.split()[0], range(up_to // 10)
    longest = {"tr": 15, "ar": 27}.get(language, 36)  # the original's arithmetic fails beyond
    yield [str(number) for number in range(up_to + 1)]
    yield [digits(draw, 5, 15) for _ in some] + [digits(draw, 15, longest) for _ in some]
    yield [f"{number}{ending}" for number in range(up_to + 1)]
    yield [digits(draw, 5, 9) + ending for _ in some]
    yield [digits(draw, 1, 6) + habits.point + places(draw, 4) for _ in some]
    for sign in "£$€":
        cents = (draw.choice(["", habits.point + places(draw, 2)]) for _ in some)
        yield [sign + digits(draw, 1, 6) + part for part in cents]
