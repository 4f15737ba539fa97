"""What the optimiser rewrites calls into. A program cannot name these.

Those that end in `!` change their first argument in place if it is a native collection, and return it.
The optimiser has proved that nothing else holds it.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import compress, islice, repeat
from math import isqrt
from operator import ge, gt, itemgetter, le, lt
from typing import Any, Final

from ptc_runtime.budget.meter import AT_ONCE, ENTRY, ITEM, SLOT, SMALL, collect, current_meter, paced, spend
from ptc_runtime.builtins import collections
from ptc_runtime.builtins.aggregates import best_by_keys, candidates_in
from ptc_runtime.builtins.grouping import is_first_sight
from ptc_runtime.builtins.partitions import partition
from ptc_runtime.builtins.sequences import splice
from ptc_runtime.builtins.streams import range_
from ptc_runtime.builtins.strings import join
from ptc_runtime.registry import builtin
from ptc_runtime.run.report import calling_form
from ptc_runtime.run.state import current_run
from ptc_runtime.text.regexes import Regex
from ptc_runtime.values import PLAIN_SCALARS, TIMES, Keyword, Set, Stream, access, change, is_nil
from ptc_runtime.values.adopt import adopt, as_record
from ptc_runtime.values.coerce import as_number, each, items, mismatch
from ptc_runtime.values.export import export_exact
from ptc_runtime.values.keys import OWN_KEYS, from_key, key_in, to_key
from ptc_runtime.values.order import (
    is_numeral,
    natively_ordered,
    sort_by_keys,
    sorted_keys,
    warn_if_ranked_as_text,
)

_OWNABLE: Final = frozenset({list, dict, Set})
_ASCENDING: Final = frozenset({"<", "<=", ":asc", "clojure.core/<", "clojure.core/<="})
_MOST_DRAFTS: Final = 2**16
_MOST_MEMOS: Final = 2**12
_LONGEST_MEMO: Final = 2**8
_ROOM_PER_MEMO: Final = 2**15
"""So that a table takes no more than a few hundredths of the memory limit."""
_SMALL: Final = frozenset({type(None), bool, float, Keyword, *TIMES})
_COMPARISONS: Final = {"<": lt, "<=": le, ">": gt, ">=": ge}
_NUMBERS, _TEXT = frozenset({int, float}), frozenset({str})


@builtin("#fresh", "literal:a -> a", hidden=True)
def fresh(literal: Any) -> Any:
    """Marks a literal that must be built each time, and not shared as a constant."""
    return literal


@builtin("#own", "value:a once:bool -> a", hidden=True)
def own(value: Any, once: bool) -> Any:
    """An equal value that is safe to change in place. Unless this runs only `once`, it must stay cheap."""
    if once and type(value) in _OWNABLE:
        spend(len(value) * (SLOT if type(value) is list else ENTRY // 2))
        value = adopt(value)
    elif type(value) is not Stream and as_record(value) is value:  # a named tuple is a map and a vector
        value = change.changeable(value)
    return type(value)(value) if type(value) in _OWNABLE else value


@builtin("#claim", "drafts:map value:a -> a", hidden=True)
def claim(drafts: dict[int, Any], value: Any) -> Any:
    """`#own` for a collection inside an accumulator. `drafts` has the copies so far, by their ids."""
    if type(value := own(value, False)) in _OWNABLE:
        if len(drafts) > _MOST_DRAFTS:
            drafts.clear()  # it may be holding garbage, and forgetting one costs only another copy
        drafts[id(value)] = value
    return value


@builtin("#conj!", "coll x -> any", hidden=True)
def conj_owned(coll: Any, x: Any) -> Any:
    """`conj`."""
    return change.conj_in_place(coll, x) if type(coll) in _OWNABLE else change.conj(coll, x)


@builtin("#assoc!", "coll key value -> any", hidden=True)
def assoc_owned(coll: Any, key: Any, value: Any) -> Any:
    """`assoc`."""
    return (change.assoc_in_place if type(coll) in _OWNABLE else change.assoc)(coll, key, value)


@builtin("#into!", "to from -> any", hidden=True)
def into_owned(to: Any, source: Any) -> Any:
    """`into`."""
    if type(to) not in _OWNABLE:
        return own(collections.pour(to, source), False)
    if type(to) is list:
        spend(len(new := items(source)) * SLOT)
        to += new
        return to
    for item in paced(items(source), ENTRY):
        change.conj_in_place(to, item)
    return to


@builtin("#dissoc!", "m key -> any", hidden=True)
def dissoc_owned(m: Any, key: Any) -> Any:
    """`dissoc`."""
    if type(m) is not dict:
        return own(collections.dissoc(m, key), False)
    m.pop(key_in(m, key), None)
    return m


@builtin("#disj!", "s x -> any", hidden=True)
def disj_owned(s: Any, x: Any) -> Any:
    """`disj`."""
    if type(s) is not Set:
        return collections.disj(s, x)
    s.discard(key_in(s, x))
    return s


@builtin("#pop!", "coll -> any", hidden=True)
def pop_owned(coll: Any) -> Any:
    """`pop`."""
    if type(coll) is not list or not coll:
        return own(collections.pop(coll), False)
    coll.pop()
    return coll


@builtin("#add!", "members:set|map x -> nil", hidden=True)
def add_member(members: Any, x: Any) -> None:
    """One step of `set`."""
    flush(members, [to_key(x)])


@builtin("#tally!", "counts:map x times:int -> nil", hidden=True)
def tally(counts: dict[Any, int], x: Any, times: int) -> None:
    """One step of `frequencies`."""
    key = to_key(x)
    counts[key] = counts.get(key, 0) + times


@builtin("#flush!", "table batch:vec -> nil", hidden=True)
def flush(table: Any, batch: list[Any]) -> None:
    """Takes a batch of keys into a set, or counts them into a map, in C. Leaves the batch empty."""
    (set.update if type(table) is Set else Counter.update)(table, batch)
    batch.clear()


@builtin("#tallied", "words:vec(a)? -> vec", hidden=True)
def tallied(words: Any) -> Any:
    """Tuples of each of the strings, or of the groups that a regex found, and how often it occurs."""
    if not words or type(words[0]) is not str:
        return Stream(lambda: zip(words or (), repeat(1)))
    counts = Counter[str]()
    counts.update(paced(words, ENTRY // 4))
    return Stream(lambda: iter(counts.items()))


@builtin("#remember!", "memo:map key result hits:int -> bool", hidden=True)
def remember(memo: dict[str, Any], key: Any, result: Any, hits: int) -> bool:
    """Adds to a table of results by their text. Returns whether that is still worth looking in."""
    if type(key) is not str:
        return key is None
    kind, size = type(result), len(memo)
    is_small = (
        len(result) < _LONGEST_MEMO
        if kind is str
        else kind in _SMALL or (kind is int and abs(result) < 2**64)
    )
    if not is_small or len(key) >= _LONGEST_MEMO or size * _ROOM_PER_MEMO > current_meter().limits.max_memory:
        return False
    memo[key] = result
    # Among n draws from c texts, about n * n / 2c are repeats.
    return size < _MOST_MEMOS and size * size < (hits + 1) * 4 * _MOST_MEMOS


@builtin("#joined", "pieces:vec -> any", hidden=True)
def joined(pieces: list[Any]) -> Any:
    """What `str` made of a first value and all that was added to it."""
    return join("", pieces) if len(pieces) > 1 else pieces[0]


@builtin("#in-step", "&colls:seq(a) -> vec", hidden=True)
def in_step(*colls: Any) -> Any:
    """Tuples of an item from each, as `map` reads them."""
    if all(type(coll) is list for coll in colls) and min(map(len, colls)) <= AT_ONCE:
        return list(zip(*colls))
    return Stream(lambda: zip(*[coll.start() if type(coll) is Stream else items(coll) for coll in colls]))


@builtin("#groups", "-> map", hidden=True)
def new_groups() -> Any:
    """The start of `group-by`. No Lisp value until `#grouped` has it."""
    return defaultdict(list)


@builtin("#grouped", "groups:map -> map", hidden=True)
def grouped(groups: Any) -> Any:
    """The end of `group-by`."""
    spend(len(groups) * ENTRY // 2)
    return dict(groups)


@builtin("#seen", "-> any", hidden=True)
def nothing_seen() -> Any:
    """The start of `distinct`. A plain set, which is no Lisp value."""
    return set()


@builtin("#first?", "seen others:map x -> bool", hidden=True)
def is_first(seen: set[Any], others: dict[Any, Any], x: Any) -> bool:
    """One step of `distinct`."""
    return is_first_sight(seen, others, x)


@builtin("#candidates", "x -> vec", hidden=True)
def candidates(x: Any) -> Any:
    """What `max-by` chooses among, given one argument."""
    return candidates_in(x)


@builtin("#beaten?", "family key loses:str best -> bool", hidden=True)
def is_beaten(family: Any, key: Any, loses: str, best: Any) -> bool:
    """Whether a key is of one of the types in `family`, and compares with the best so far as `loses`."""
    return type(key) in family and bool(_COMPARISONS[loses](key, best))


@builtin("#family", "family key best -> any", hidden=True)
def family_after(family: Any, key: Any, best: Any) -> Any:
    """The types of all the keys so far, if Python orders those as we do, and with no warning to give."""
    if best is not None:
        return family if type(key) in family and key == key else ()
    if type(key) is str:
        return () if is_numeral(key) else _TEXT
    return _NUMBERS if type(key) in _NUMBERS and key == key else ()


@builtin("#contend!", "keys:vec values:vec family best winner key value -> any", hidden=True)
def contend(
    keys: list[Any], values: list[Any], family: Any, best: Any, winner: Any, key: Any, value: Any
) -> Any:
    """For a key that is not of `family`. Gives the next family; with none, all are kept for `#best`."""
    if best is None and (family := family_after((), key, None)):
        return family
    keys += (best, key) if family else (key,)
    values += (winner, value) if family else (value,)
    return ()


@builtin("#best", "values:vec(a) keys:vec greatest:bool -> a?", hidden=True)
def best_of(values: list[Any], keys: list[Any], greatest: bool) -> Any:
    """`max-by` or `min-by` with its keys at hand."""
    return best_by_keys(max if greatest else min, values, keys)


@builtin("#expected", "whole key -> any", "whole key default -> any", hidden=True)
@builtin("#field", "whole key -> any", "whole key default -> any", hidden=True)
def field_of(whole: Any, key: Any, default: Any = None) -> Any:
    """`get`, where the key is expected. Its inline forms may raise KeyError if it is not there."""
    return access.get(whole, key, default)


@builtin("#group!", "groups:map label x -> nil", hidden=True)
def add_to_group(groups: dict[Any, list[Any]], label: Any, x: Any) -> None:
    """One step of `group-by`."""
    groups.setdefault(to_key(label), []).append(x)


@builtin("#add-unless-nil", "total:num x:num? -> num", hidden=True)
def add_unless_nil(total: Any, x: Any) -> Any:
    """One step of `sum`."""
    return total if is_nil(x) else total + as_number(x)


@builtin("#items", "coll:seq(a) -> vec(a)", hidden=True)
def all_items(coll: Any) -> Any:
    """The items, made once for a caller that reads them twice."""
    return items(coll)


@builtin("#splice", "result -> vec", hidden=True)
def spliced(result: Any) -> Any:
    """What one result of its function adds to `mapcat`."""
    return result if type(result) is Stream else splice(result)


@builtin("#span", "&bounds:num -> vec(num)", hidden=True)
def span(*bounds: Any) -> Any:
    """`range` as the source of a loop, where it need not be built."""
    return range(*bounds) if {*map(type, bounds)} == {int} else range_(*bounds)


@builtin("#windows", "n:int step:int coll:seq(a) -> vec", hidden=True)
def windows(n: int, step: int, coll: Any) -> Any:
    """`partition` as the source of a loop, which takes each window apart."""
    if type(coll) is Stream:
        return partition(n, step, coll)
    values = items(coll)
    return Stream(lambda: zip(*[islice(values, start, None, step) for start in range(n)]))


@builtin("#sort-by", "values:vec(a) keys:vec descending:bool? most:int? -> vec(a)", hidden=True)
def sort_with_keys(values: list[Any], keys: list[Any], descending: bool | None, most: int | None) -> Any:
    """`sort-by` with its keys at hand, giving only the first `most` items. With a direction, nil is last."""
    if descending:
        warn_if_ranked_as_text(max, keys)
    if most and (chosen := _in_contention(keys, descending, most)):
        values, keys = (collect(compress(paced(column, SLOT), chosen)) for column in (values, keys))
    ordered = sort_by_keys(values, keys, descending=bool(descending), nil_last=descending is not None)
    return ordered if most is None else ordered[:most]


@builtin("#sort", "values:vec(a) keys:vec descending:bool most:int? -> vec(a)", hidden=True)
def released_sort(values: list[Any], keys: list[Any], descending: bool, most: int | None) -> Any:
    """`#sort-by` as 0.1 compiled it: the same for `<` as for no comparator, so the source must tell."""
    is_directed = descending or (not natively_ordered(keys) and _ASCENDING & {*calling_form()[2:]})
    return sort_with_keys(values, keys, descending if is_directed else None, most)


def _has_one_order(coll: Any) -> bool:
    """Whether it is a dict, any of whose keys stand in the same order among themselves as among all."""
    if type(coll) is not dict or adopt(coll) is not coll:
        return False
    return not {str, Keyword} < set(map(type, coll))


@builtin("#any-order", "coll:seq(a) -> vec(a)", hidden=True)
def any_order(coll: Any) -> Any:
    """The items, but those of a map unsorted."""
    if not _has_one_order(coll):
        return items(coll)
    return collect(map(list, paced(_entries(coll), 2 * ITEM)))


@builtin("#any-pairs", "m:map -> vec", hidden=True)
def any_pairs(m: dict[Any, Any]) -> Any:
    """The same for a dict, as tuples."""
    return collect(paced(_entries(m), 2 * ITEM)) if _has_one_order(m) else pairs(m)


def _entries(m: dict[Any, Any]) -> Iterable[tuple[Any, Any]]:
    return m.items() if OWN_KEYS.issuperset(map(type, m)) else zip(map(from_key, m), m.values())


@builtin("#unordered", "m:map part:str -> vec", hidden=True)
def unordered(m: dict[Any, Any], part: str) -> Any:
    """Tuples of a key that sorts as the entry does, and of its value, or the entry as a tuple or a vector."""
    keys, entries = (m, _entries(m)) if _has_one_order(m) else (range(len(m)), pairs(m))
    parts = (
        map(itemgetter(1), entries) if part == "vals" else entries if part == "pairs" else map(list, entries)
    )
    return Stream(lambda: zip(keys, parts))


@builtin("#put!", "m:map key value -> nil", hidden=True)
def put(m: dict[Any, Any], key: Any, value: Any) -> None:
    """For a key that is already encoded."""
    m[key] = value


@builtin("#in-order", "some:vec(a) coll:seq(a) -> vec(a)", hidden=True)
def in_order(some: list[Any], coll: Any) -> Any:
    """Some of what `#any-order` gave, as the collection has them."""
    if not _has_one_order(coll):
        return collect(map(list, paced(some, ITEM))) if type(coll) is dict else some
    by_key = {to_key(entry[0]): entry for entry in paced(some, ENTRY)}
    return [list(by_key[key]) for key in sorted_keys(by_key)]


@builtin("#sample", "values:vec(a) most:int -> vec(a)", hidden=True)
def sample(values: list[Any], most: int) -> Any:
    """For `#cutoff`. None of them, if it is quicker to sort them all."""
    if len(values) < most * 16:
        return []
    spend(len(values))
    return values[:: isqrt(len(values) // (most * 2))]


@builtin("#cutoff", "keys:vec descending:bool? most:int -> vec", hidden=True)
def cutoff(keys: list[Any], descending: bool | None, most: int) -> Any:
    """The family and the bound for `#beaten?`, which `most` of the keys reach; and whether nil is beaten."""
    for family in (_NUMBERS, _TEXT):
        alike = [key for key in paced(keys, SLOT) if type(key) in family and key == key]
        if len(alike) >= most:
            bound = sort_by_keys(alike, alike, descending=bool(descending))[most - 1]
            if not is_numeral(bound):  # for which the sort may have a warning
                return [family, bound, descending is not None or family is _NUMBERS]
    return [(), None, False]


@builtin("#pairs", "m:map -> vec", hidden=True)
def pairs(m: dict[Any, Any]) -> Any:
    """The entries of a dict, as tuples."""
    keys = sorted_keys(m)
    spend(len(keys) * 2 * ITEM)
    is_own = OWN_KEYS.issuperset(map(type, keys))
    return list(zip(keys if is_own else map(from_key, paced(keys)), map(m.__getitem__, keys)))


@builtin("#keyed", "coll -> vec", hidden=True)
def keyed(coll: Any) -> Any:
    """The keys and values that `reduce-kv` takes, as pairs."""
    if (kind := collections.shape(coll)) is dict or is_nil(coll):
        return items(coll)
    if kind not in (list, Stream):
        raise mismatch("a map or a vector", coll)
    return Stream(lambda: map(list, enumerate(each(coll))))


@builtin("#expect-map", "m -> nil", hidden=True)
def expect_map(m: Any) -> None:
    """Fails as `merge` does for what is neither a map nor nil."""
    if not is_nil(m) and collections.shape(as_record(m)) is not dict:
        raise mismatch("a map", m)


@builtin("#contenders", "values:vec(a) leading:vec descending:bool? most:int -> vec(a)", hidden=True)
def contenders(values: list[Any], leading: list[Any], descending: bool | None, most: int) -> Any:
    """As 0.1 compiled it: those that may be among the first `most`, to judge by their leading keys."""
    chosen = _in_contention(leading, descending, most)
    return collect(compress(paced(values, SLOT), chosen)) if chosen else values


def _in_contention(keys: list[Any], descending: bool | None, most: int) -> list[bool] | None:
    """For each key, whether it may be among the first `most`. None if it is quicker to sort them all."""
    if most > SMALL * SMALL or most * 16 >= len(keys) or not natively_ordered(keys):
        return None
    # A sample gives a looser bound, which costs a few more contenders and saves most of a pass.
    sample = keys[:: isqrt(len(keys) // (most * 32)) or 1]
    last = (heapq.nlargest if descending else heapq.nsmallest)(most, paced(sample))[-1]
    return collect(map(ge if descending else le, paced(keys, SLOT), repeat(last)))


@builtin("#returning", "-> nil", hidden=True, pure=False)
def returning() -> None:
    """What is left of a `return` that ends the program anyway."""
    current_run().returned = True


@builtin("#export", "value -> any", hidden=True)
def exported(value: Any) -> Any:
    """A part of the program's result, as the caller gets it."""
    return export_exact(value)


@builtin("#note", "types:set x:a -> a", hidden=True)
@builtin("#note-key", "types:set x:a -> a", hidden=True)
def note(types: Set, x: Any) -> Any:
    """Adds the type of a leaf or a key of the result to `types`."""
    types.add(type(x))
    return x


@builtin("#note-values", "types:set m:a -> a", hidden=True)
def note_values(types: Set, m: dict[Any, Any]) -> Any:
    """The same for each value of a small map."""
    types.update(map(type, m.values()))
    return m


@builtin("#export-noted", "tree types:set key-types:set -> any", hidden=True)
def exported_unless_plain(tree: Any, types: Set, key_types: Set) -> Any:
    """`#export` for a tree of lists and dicts that nothing else holds, given the types in it."""
    is_plain = types | key_types <= PLAIN_SCALARS and bool not in key_types
    return tree if is_plain else export_exact(tree)


@builtin("#matcher", "regex:regex whole:bool -> any", hidden=True)
def quick_matcher(regex: Regex, whole: bool) -> Any:
    """The `re` method that may be called, with no meter, on a string shorter than `#match-limit`."""
    return regex.quick and (regex.quick.fullmatch if whole else regex.quick.search)


@builtin("#match-limit", "regex:regex -> int", hidden=True)
def quick_limit(regex: Regex) -> int:
    """See `#matcher`."""
    return regex.quick_limit
