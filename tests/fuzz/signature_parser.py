"""Fuzzes the signature parser and the header reader.

    python tests/fuzz/signature_parser.py -max_total_time=600 -timeout=10 CORPUS_DIRECTORY

Any text must give a signature that prints and parses back, or an error that says where it went wrong.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["parsimonious", "ptc_runtime.signatures", "ptcc.compiler.header"]):
    from ptc_runtime.signatures.parser import SignatureError
    from ptcc import CompileError, Signature
    from ptcc.compiler.header import declared_in

SEEDS = [
    "(id :int, tags [:string]?, ...) -> {name :keyword, at :datetime?}!",
    '{:a :float b: :bool, "c \\u00e9" [[:map]?]}',
    "(rows [{n :any}])\n-> :boolean\ntool get-user: (id :int) ->\n[:int]",
]


def check_signature(text):
    try:
        signature = Signature.parse(text)
    except SignatureError as error:
        assert 0 <= error.offset <= len(text)
        assert "at line" in str(error)
        return
    assert Signature.parse(str(signature)) == signature
    converted = Signature.from_json_schema(signature.to_json_schema(), input=signature.input_json_schema())
    assert Signature.parse(str(converted)) == converted


def check_header(text):
    source = ";; signature: " + text.replace("\n", "\n;; ")
    try:
        declared_in(source)
    except CompileError as refused:
        assert all(found.code == "invalid_signature" and found.column >= 1 for found in refused.diagnostics)


def fuzz(data):
    text = data.decode(errors="surrogateescape")
    check_signature(text)
    check_header(text)


if __name__ == "__main__":
    corpus = Path(sys.argv[-1])
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (corpus / f"seed-{number}").write_text(seed)
    atheris.Setup(sys.argv, fuzz)
    atheris.Fuzz()
