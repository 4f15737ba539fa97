import pytest

from support import check_failure, check_value

VALUES = [
    ('(.getBytes "aé")', [97, -61, -87]),
    ('(.getBytes "é€" StandardCharsets/ISO_8859_1)', [-23, 63]),
    ('[(String. [97 -61 -87]) (String. (reverse "ab")) (String. [-1])]', ["aé", "ba", "\ufffd"]),
    ('(URLEncoder/encode "a b~*é")', "a+b%7E*%C3%A9"),
    ('(java.net.URLDecoder/decode "a+%2B%c3%a9" "utf-8")', "a +é"),
    ("(.encodeToString (Base64/getEncoder) [-5 -1])", "+/8="),
    ('(.decode (Base64/getUrlDecoder) "-_8")', [-5, -1]),
    ('(Normalizer/normalize (.repeat "e\\u0301a" 200) Normalizer$Form/NFC)', "éa" * 200),
]
FAILURES = [
    ('(.getBytes "a" "rot13")', "type_error"),
    ('(URLDecoder/decode "100%")', "runtime_error"),
    ('(.decode (Base64/getDecoder) "a b")', "runtime_error"),
    ('(.decode "hex" "00")', "type_error"),
    ('(Normalizer/normalize "a" "NFX")', "type_error"),
]


@pytest.mark.parametrize(("source", "expected"), VALUES, ids=lambda part: str(part)[:40])
def test_value(source, expected):
    check_value(source, expected)


@pytest.mark.parametrize(("source", "reason"), FAILURES)
def test_failure(source, reason):
    check_failure(source, reason)
