import itertools
from datetime import date

import pytest
from langgraph.store.base import InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from sayso.bots.storage.memory import Memory, erase_namespace
from tests.storage.checkpoint_kit import opened

NAMESPACES = [
    ("people", "ann"),
    ("people", "ann", "notes"),
    ("people", "anna"),
    ("people", "Ann"),
    ("people", "a%"),
    ("teams", "ann", "notes"),
]


@pytest.fixture
def store(database_url, tmp_path):
    with opened(database_url, tmp_path) as db:
        yield Memory(db, clock=itertools.count(1).__next__)


def filled(store):
    for number, namespace in enumerate(NAMESPACES):
        store.put(namespace, "k", {"n": number, "about": {"even": number % 2 == 0}, "tags": [number]})
    return store


async def test_an_item_can_be_put_replaced_and_deleted(store):
    await store.aput(("people", "ann"), "likes", {"drink": "tea"})
    store.put(("people", "ann"), "likes", {"since": date(2027, 1, 2)})

    item = await store.aget(("people", "ann"), "likes")
    assert item.value == {"since": "2027-01-02"}
    assert item.created_at < item.updated_at

    store.delete(("people", "ann"), "likes")
    assert store.get(("people", "ann"), "likes") is None


def test_searches_and_listings_agree_with_langgraphs_own_store(store):
    ours, stock = filled(store), filled(InMemoryStore())
    filters = [None, {"n": 1}, {"n": {"$gt": 0, "$lte": 3}}, {"n": {"$ne": 1}}, {"about": {"even": True}}]
    for prefix, wanted in itertools.product([(), ("people",), *NAMESPACES], [*filters, {"tags": [1]}]):
        found = [sorted(item.namespace for item in s.search(prefix, filter=wanted)) for s in (ours, stock)]
        assert found[0] == found[1]
    for prefix, suffix, depth in itertools.product(
        [None, ("people",), ("*", "ann")], [None, ("notes",), ("ann", "*")], [None, 2]
    ):
        asked = {"prefix": prefix, "suffix": suffix, "max_depth": depth}
        assert ours.list_namespaces(**asked) == stock.list_namespaces(**asked)


def test_a_search_pages_through_the_newest_first(store):
    filled(store)

    assert [item.value["n"] for item in store.search((), limit=2, offset=1)] == [4, 3]
    assert [item.value["n"] for item in store.search((), filter={"n": {"$lt": 3}}, offset=1)] == [1, 0]
    assert store.search((), filter={"absent": {"$gt": 1}}) == []
    with pytest.raises(ValueError, match=r"Unknown filter operator '\$in'"):
        store.search((), filter={"n": {"$in": [1]}})


def test_any_text_is_kept_exactly(store):
    odd = "a\x00\ud800\\0000" + "".join(map(chr, range(0x4E00, 0x5E00)))
    store.put(("people", "\ud800"), odd, {odd: odd})

    [item] = store.search(("people",))
    assert (item.namespace, item.key, item.value) == (("people", "\ud800"), odd, {odd: odd})


def test_a_label_cannot_reach_into_another_namespace(store):
    with pytest.raises(InvalidNamespaceError):
        store.batch([PutOp(("people.ann",), "k", {})])


@pytest.mark.parametrize("ours", [True, False])
async def test_erasing_takes_one_namespace_and_all_below_it(store, ours):
    store = filled(store if ours else InMemoryStore())
    store.batch([PutOp(("people", "ann"), str(n), {"n": n}) for n in range(210)])

    assert await erase_namespace(store, ("people", "ann")) == 212

    assert {item.namespace for item in store.search(())} == set(NAMESPACES[2:])
    with pytest.raises(ValueError, match="whole store"):
        await erase_namespace(store, ())
