"""Objects that are not data, and `expose`."""

import dataclasses
from types import SimpleNamespace

import attrs
import django
import pydantic
import pytest
import sqlalchemy as sa
from django.conf import settings
from django.db import connection, models
from sqlalchemy import orm

import ptcc


@attrs.define
class Invoice:
    total: int


def alchemy_session():
    class Base(orm.DeclarativeBase):
        pass

    class Order(Base):
        __tablename__ = "orders"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        total: orm.Mapped[int]
        card: orm.Mapped[str]

    Base.metadata.create_all(engine := sa.create_engine("sqlite://"))
    (session := orm.Session(engine)).add_all([Order(total=total, card="4111") for total in (2, 3)])
    session.commit()
    return session, Order


@pytest.fixture(scope="module")
def sale():
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    settings.configure(DATABASES={"default": database})
    django.setup()

    class Sale(models.Model):
        total = models.IntegerField()

        class Meta:
            app_label = "shop"

    with connection.schema_editor() as editor:
        editor.create_model(Sale)
    Sale.objects.bulk_create([Sale(total=2), Sale(total=3)])
    return Sale


@pytest.mark.parametrize("row", [Invoice(5), SimpleNamespace(total=5)])
@pytest.mark.parametrize(
    "source", ["(sum-by :total data/rows)", "(let [[{:keys [total]}] data/rows] (or total 0))"]
)
def test_a_field_of_a_closed_object_is_nil_with_a_warning(run, row, source):
    step, name = run(source, {"rows": [row]}), type(row).__name__
    (warning,) = step.warnings
    assert (step.value, warning.code, warning.line) == (0, "closed_object", 1)
    assert f"`{name}` is a closed object, so its field `total` reads as nil" in warning.message
    assert f"ptcc.expose({name}, fields=[...])" in warning.hint


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("(str (first data/xs))", "its text is only the name of its class"),
        ('(= "paid" (first data/xs))', "it equals only itself"),
        ("(apply = data/xs)", "it equals only itself"),
        ("(count (set data/xs))", "as a key it equals only itself"),
        ("(json/generate-string data/xs)", "it has no JSON"),
        ("(count (sort data/xs))", "it has no order"),
    ],
)
def test_so_is_any_other_question_that_it_cannot_answer(run, source, says):
    assert any(says in warning.message for warning in run(source, {"xs": [Invoice(5), Invoice(5)]}).warnings)


def test_passing_one_along_draws_no_warning(value):
    invoice = Invoice(5)
    tools = {"total": ptcc.Tool(lambda x: x.total, cache=True)}
    assert value("(when data/x (tool/total {:x data/x}))", {"x": invoice}, tools=tools) == 5


def test_bytes_are_equal_if_their_contents_are(value):
    context = {"ids": [bytes([1, 2]), bytes([1, 2]), b"x"]}
    source = "[(= (first data/ids) (second data/ids)) (apply = data/ids) (distinct data/ids)]"
    assert value(source, context) == [True, False, [b"\1\2", b"x"]]


def test_sqlalchemy_instances_are_closed_until_exposed(run, value):
    session, order = alchemy_session()
    assert run("(sum-by :total data/q)", {"q": session.query(order)}).warnings[0].code == "closed_object"
    ptcc.expose(order, fields=["id", "total"])
    assert value("(sum-by :total data/q)", {"q": session.query(order)}) == 5
    tools = {"orders": lambda: session.scalars(sa.select(order)), "card": lambda x: x.card}
    source = "(let [o (first (tool/orders))] [o (tool/card {:x o}) (pr-str o)])"
    assert value(source, tools=tools) == [{"id": 1, "total": 2}, "4111", '{"id" 1 "total" 2}']


def test_an_attribute_that_fails_fails_the_run(run):
    session, order = alchemy_session()
    ptcc.expose(order, fields=["total"])
    detached = session.get(order, 1)
    session.expire_all()
    session.close()
    assert (
        "`Order` cannot be read: DetachedInstanceError"
        in run("(:total data/o)", {"o": detached}).fail.message
    )


def test_django_rows(value, sale):
    ptcc.expose(sale, fields=["total"])
    (cursor := connection.cursor()).execute("select total from shop_sale")
    for rows in (
        sale.objects.all(),
        sale.objects.values(),
        sale.objects.values_list("total", named=True),
        cursor,
    ):
        assert value("[(sum-by :total data/rows) (count data/rows)]", {"rows": rows}) == [5, 2]


def test_a_queryset_that_is_passed_along_runs_no_query(value, sale):
    rows = sale.objects.all()
    assert (
        value("(tool/f {:x data/rows})", {"rows": rows}, tools={"f": lambda x: x.filter(total=3).count()})
        == 1
    )
    assert rows._result_cache is None


def test_exposed_objects_may_lead_back_to_each_other(value):
    class Node:
        def __init__(self, name):
            self.name = name

    class Leaf(Node):
        pass

    ptcc.expose(Node, fields=["name", "other"])
    a, b = Node("a"), Leaf("b")
    a.other, b.other = b, a
    assert value("(get-in data/a [:other :other :other :name])", {"a": a}) == "b"


def test_it_narrows_a_dataclass_for_programs_and_prompts(value):
    @dataclasses.dataclass
    class User:
        name: str
        pin: str = ""

    class Team(pydantic.BaseModel):
        users: list[User]

    def check(user: User) -> User:
        assert user.pin == "hunter2"
        return user

    ptcc.expose(User, fields=["name"])
    context = {"team": Team(users=[user := User("ada", "hunter2")]), "user": user}
    source = "[data/team (tool/check {:user data/user})]"
    assert value(source, context, tools={"check": check}) == [{"users": [{"name": "ada"}]}, {"name": "ada"}]
    agent = ptcc.SubAgent("Greet {{user}} of {{team}}")
    shown = str(agent.run(context, llm=ptcc.ScriptedLLM("(return 1)"), collect_messages=True).messages)
    assert "ada" in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize(
    ("cls", "fields", "says"),
    [
        (Invoice(1), ["total"], "takes a class"),
        (object, ["total"], "cannot be exposed"),
        (Invoice, "total", "a list of names"),
        (Invoice, ["__dict__"], "name of an attribute"),
        (sa.Table, ["drop"], "is a method"),
    ],
)
def test_mistakes(cls, fields, says):
    with pytest.raises((TypeError, ValueError), match=says):
        ptcc.expose(cls, fields=fields)
