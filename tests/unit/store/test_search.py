import numpy as np
import pytest

from tests.unit.store.world import OLD, facts, record


def ids(hits):
    return [hit.record.id for hit in hits]


@pytest.mark.parametrize(
    ("options", "keeps"),
    [
        ({}, lambda n: True),
        ({"areas": {"solutions"}}, lambda n: n % 20 == 0),
        ({"areas": lambda area: area != "solutions"}, lambda n: n % 20),
        ({"areas": {"nowhere"}}, lambda n: False),
        ({"where": lambda metadata: metadata["n"] % 997 == 0}, lambda n: n % 997 == 0),
        ({"areas": ["main"], "where": lambda metadata: metadata["n"] < 30}, lambda n: n % 20 and n < 30),
    ],
    ids=["all", "sparse area", "dense area", "no such area", "predicate", "both"],
)
def test_search_equals_an_exhaustive_one(world, options, keeps):
    store, count = world.open(), 2300
    records = [record(str(n), f"Text {n}", n=n, area="main" if n % 20 else "solutions") for n in range(count)]
    embedded = world.embedders.embedded(OLD, [found.text for found in records])
    store.commit(records, embedded=embedded)
    store.commit(remove=[str(n) for n in range(1, count, 7)])

    for query in ("one", "two", "Text 40"):
        scores = embedded.vectors @ world.embedders.vector(OLD, query)
        expected = [str(n) for n in np.argsort(-scores) if n % 7 != 1 and keeps(n)]
        assert ids(world.find(store, query, 8, **options)) == expected[:8]
        above = [key for key in expected if scores[int(key)] >= 0.6]
        assert ids(world.find(store, query, count, floor=0.6, **options)) == above


def test_an_exact_duplicate_is_found_by_area_and_text(world):
    store = world.open()
    store.commit([record("a", "Same."), record("b", "Same."), record("c", "Same.", area="solutions")])

    store.commit(remove=["b", "c"])

    assert store.duplicate_of("main", "Same.").id == "a"
    assert store.duplicate_of("solutions", "Same.") is store.duplicate_of("main", "Other.") is None


SCRIPTS = {
    "accents": ("Le café de Zoë ouvre à Łódź.", "CAFE zoe lodz"),
    "typed accents": ("The cafe is near.", "café"),
    "german": ("Die Straße ist gesperrt.", "STRASSE"),
    "stems": ("Deployments are running nightly.", "deployment runs"),
    "chinese": ("用户喜欢在早上喝绿茶。", "绿茶"),
    "one ideograph": ("我家的猫很可爱", "猫"),
    "japanese": ("データベースは東京にあります", "データベース"),
    "half width": ("サーバーを再起動", "ｻｰﾊﾞｰ"),
    "korean": ("서버는 서울에 있습니다", "서울"),
    "thai": ("ฐานข้อมูลอยู่ที่กรุงเทพ", "กรุงเทพ"),
    "russian": ("Сервер стоит в Москве.", "СЕРВЕР"),
    "greek": ("Ο διακομιστής είναι εδώ.", "ΔΙΑΚΟΜΙΣΤΗΣ"),
    "arabic": ("الخَادِم في القاهرة", "الخادم"),
    "hindi": ("सर्वर दिल्ली में है", "दिल्ली"),
    "mixed": ("请重启nginx服务", "nginx"),
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_keywords_find_a_memory_without_a_vector_in_any_script(world, script):
    store = world.open()
    store.commit([record(key, text) for key, (text, _) in SCRIPTS.items()])

    found = ids(store.search_words(SCRIPTS[script][1], 5, floor=0.99))

    assert found == ([script] if script != "typed accents" else [script, "accents"])


@pytest.mark.parametrize(
    "query", ['"tea', "tea AND", "NOT tea", "tea*", "text:tea", "(tea", "tea\0", "tea \ud83d"]
)
def test_a_query_is_plain_text(world, query):
    store = world.open()
    store.commit([record("a", "Green tea."), record("b", "Teapots.")])

    assert ids(store.search_words(query, 5)) == ["a"]
    assert not store.search_words("*** ", 5)


def test_rare_terms_count_for_more_and_the_score_is_their_share(world):
    store = world.open()
    world.put(store, facts(20) | {"rare": "Oslo.", "both": "Oslo fact."})

    hits = store.search_words("oslo fact", 3)

    assert ids(hits)[:2] == ["both", "rare"]
    assert hits[0].score == pytest.approx(1) and hits[1].score > 0.9 and hits[2].score < 0.1
    assert hits[1].score + hits[2].score == pytest.approx(1)


def test_keywords_take_the_same_filters_and_follow_changes(world):
    store = world.open()
    world.put(store, {"a": "Tea one.", "b": "Tea two."}, tag="x")
    assert len(store.search_words("tea", 5)) == 2
    store.commit([record("c", "Tea three.", area="solutions"), record("b", "Coffee.")])

    assert ids(store.search_words("tea", 5)) == ["c", "a"]
    assert ids(store.search_words("tea", 5, areas={"main"})) == ["a"]
    assert ids(store.search_words("tea", 5, where=lambda metadata: "tag" in metadata)) == ["a"]
    assert ids(store.search_words("tea", 5, waiting_only=True)) == ["c"]
