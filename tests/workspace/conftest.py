import json

import pytest

import ptcc

FILES = {
    "notes.md": "one\ntwo\nthree\n",
    "src/app.ts": "import { add } from './lib/sum';\n// TODO: name it\nexport const three = add(1, 2);\n",
    "src/lib/sum.ts": "export function add(a, b) {} // FIXME\nexport class Spare {}\n",
    "src/view.tsx": "<p>todo</p>\n",
}


@pytest.fixture
def root(tmp_path):
    """A small tree, beside a file and a folder that must stay out of reach."""
    for name, text in {"secret.txt": "TODO hidden", "root-too/secret.txt": "TODO hidden"}.items():
        write_file(tmp_path / name, text)
    for name, text in FILES.items():
        write_file(tmp_path / "root" / name, text)
    return tmp_path / "root"


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)


@pytest.fixture
def write(root):
    return lambda name, content="": write_file(root / name, content)


@pytest.fixture
def workspace(root):
    return ptcc.Workspace(root)


@pytest.fixture(params=["lisp", "javascript"])
def language(request):
    if request.param == "javascript":
        pytest.importorskip("quickjs_rs")
    return request.param


@pytest.fixture
def either(language):
    """Picks the source for this language. Of JavaScript it takes the body of `run`."""

    def source(lisp, javascript):
        return (
            lisp
            if language == "lisp"
            else f"export default async function run(ctx, inputs) {{\n{javascript}\n}}"
        )

    return source


@pytest.fixture
def call(root, either):
    """Calls one tool from a program in each language."""

    def run(name, args, limits=None, **options):
        source = either(f"(tool/{name} data/args)", f"return ctx.tool({json.dumps(name)}, inputs.args)")
        return ptcc.Workspace(root, **options).program(source, inputs={"args": args}, limits=limits)

    return run
