"""A string's characters are its grapheme clusters, in every script."""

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
