from helpers.store.records import Record


def test_list_and_search_read_a_store_that_the_plugin_has_never_seen(stocked):
    before = stocked.files()

    first = stocked.json("list", "--limit", 1)
    rest = stocked.json("list", "--offset", 1)

    assert (first["more"], rest["more"], first["total"]) == (True, False, 2)
    assert {each["id"] for each in first["memories"] + rest["memories"]} == {"tea", "oslo"}
    assert stocked.run("search", "lives", "OSLO").output.startswith("oslo  Lives in Oslo.\n")
    assert "None matches" in stocked.run("search", "dublin").output
    assert stocked.run("search", " ").exit_code == 2
    assert stocked.files() == before


def test_they_see_what_a_running_plugin_has_just_written(stocked):
    with stocked.plugin_store() as store:
        store.commit([Record("new", "Clears the \x1b[2J screen.", {"area": "main"})])

        assert stocked.json("list")["memories"][0]["id"] == "new"
        assert "\x1b" not in stocked.run("search", "new").output
