"""A string's characters are its grapheme clusters, in every script."""

import random

import regex

from support import check_value


def test_counting_agrees_with_unicode():
    points = map(chr, [*range(0x3400), *range(0x3400, 0xD800, 97), *range(0xFE00, 0x10000)])
    texts = [f"é{point}{point}a" for point in points]
    check_value(
        "(map count data/texts)", [len(regex.findall(r"\X", t)) for t in texts], context={"texts": texts}
    )


def test_indexes_count_characters():
    source = "(for [s data/texts] [(nth s 1) (subs s 1 3) (str/reverse s)])"
    expected = [["é", "é語", "x語éa"], ["e\u0301", "e\u0301語", "x語e\u0301a"]]
    check_value(source, expected, context={"texts": ["aé語x", "ae\u0301語x"]})


def test_cr_lf_is_two_characters():
    source = """(for [s data/texts :let [i (str/index-of s "\\r\\n")]]
                  [(count s) (nth s i) (subs s (+ i 2)) (str/last-index-of s "\\n") (vec s) (str/reverse s)
                   (format "%5s" s)])"""
    expected = [
        [4, "\r", "b", 2, [first, "\r", "\n", "b"], f"b\n\r{first}", f" {first}\r\nb"]
        for first in ("a", "e\u0301")
    ]
    check_value(source, expected, context={"texts": ["a\r\nb", "e\u0301\r\nb"]})
    check_value('(str/split "a\\r\\nb" "\\r\\n")', ["a", "b"])


def test_indexes_into_long_text_in_any_order():
    chance = random.Random(0)
    kinds = ["a", ",", "語", "\r", "\n", "e\u0301", "\U0001f44d\U0001f3fd", "\U0001f1f8\U0001f1ea"]
    for characters in (
        chance.choices(kinds, k=1500),
        ["é"] * 255 + ["e\u0301"] + ["é"] * 700 + kinds,
        kinds[-1:] * 512,
    ):
        indexes = chance.sample(range(len(characters) + 2), len(characters) + 2)
        commas = [i for i, character in enumerate(characters) if character == ","]
        expected = [
            [(characters[i : i + 1] or [None])[0], next((comma for comma in commas if comma >= i), None)]
            for i in indexes
        ]
        source = '[(for [i data/indexes] [(nth data/s i) (str/index-of data/s "," i)]) (count data/s)]'
        context = {"s": "".join(characters), "indexes": indexes}
        check_value(source, [expected, len(characters)], context=context)
