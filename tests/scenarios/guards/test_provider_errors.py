"""Providers' own error replies, as the host's LiteLLM hands them on."""

from tests.harness import eventually


def gemini(status, name, message):
    return "gemini", status, {"error": {"code": status, "message": message, "status": name}}


BAD_KEY = "API key not valid. Please pass a valid API key."
NO_CREDITS = "Insufficient credits. Add more using https://openrouter.ai/settings/credits"
REPLIES = [
    ("ollama", 500, {"error": "failed to encode response: json: unsupported value: NaN"}, "bad_input"),
    ("ollama", 500, {"error": "do embedding request: connection reset by peer"}, "server"),
    ("ollama", 404, {"error": 'model "nomic" not found, try pulling it first'}, "configuration"),
    ("ollama", 400, {"error": "the input length exceeds the context length"}, "too_long"),
    ("ollama", 400, {"error": "invalid input type"}, "bad_input"),
    ("ollama", 401, {"error": "unauthorized"}, "auth"),
    ("ollama", 501, {"error": "this model does not support embeddings"}, "configuration"),
    ("ollama", 503, {"error": "server busy, please try again."}, "overloaded"),
    ("nvidia_nim", 400, {"error": "Input length 704 exceeds maximum allowed token size 512"}, "too_long"),
    (
        "nvidia_nim",
        400,
        {"error": "'input_type' parameter is required for asymmetric models"},
        "configuration",
    ),
    (*gemini(400, "INVALID_ARGUMENT", BAD_KEY), "auth"),
    (*gemini(400, "FAILED_PRECONDITION", "User location is not supported for the API use."), "region"),
    (*gemini(400, "INVALID_ARGUMENT", "Request payload size exceeds the limit: 36000 bytes."), "too_long"),
    (*gemini(429, "RESOURCE_EXHAUSTED", "Resource has been exhausted (e.g. check quota)."), "overloaded"),
    ("openai", 402, {"error": {"message": NO_CREDITS, "code": 402}}, "payment"),
    (
        "openai",
        429,
        {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}},
        "payment",
    ),
]


def fault_of(provider, address):
    import models

    from usr.plugins.memory_hardening.helpers.guards.faults import classify

    name = "openai/odd" if provider == "openai" else "odd"
    model = models.LiteLLMEmbeddingWrapper(name, provider, api_base=address, api_key="key-of-the-test")
    try:
        return model.embed_documents(["A text."])
    except Exception as error:
        fault = classify(error, "embedding model")
        return fault.kind, fault.reason


def test_each_providers_error_gets_its_cause_and_a_pause_that_it_asks_for_is_kept(real_host):
    host, provider = real_host, real_host.provider
    host.start(memory={"memory_memorize_enabled": False})
    host.allow_port(port := provider.port("embedding", "odd"))
    address = f"http://127.0.0.1:{port}"
    for name, status, body, kind in REPLIES:
        provider.fail("embedding", status, model="odd", body=body)
        words = said if isinstance(said := body["error"], str) else said["message"]
        assert host.call(fault_of, name, address) == [kind, f"HTTP {status}: {words}"]
    provider.fail("embedding", "refuse", model="odd")
    assert host.call(fault_of, "ollama", address)[0] == "unreachable"

    for project in (None, "alpha"):
        host.seed("The staging database is in Oslo.", project=project)
    provider.fail(
        "embedding", 429, body={"error": "slow down"}, headers={"Retry-After": "900", "Retry-After-Ms": "1"}
    )
    assert host.chat().say("Where is staging?").clean
    provider.heal()
    provider.forget_requests()
    for project in (None, "alpha"):
        assert "Oslo" in host.chat(project).say("Where is the staging database?").prompt
    assert not provider.requests("embedding")
    assert host.post("reset_breaker", {}).is_success
    assert host.chat("alpha").say("Where is staging?").clean and provider.requests("embedding")


def test_a_reindex_ends_although_three_texts_always_get_a_server_error(real_host):
    host = real_host
    host.start(memory={"memory_memorize_enabled": False})
    bad = [f"The {name} code is unreadable." for name in ("aardvark", "badger", "cheetah")]
    good = [f"Fact number {number}." for number in range(997)]
    host.seed(bad[0], *good[:500], *bad[1:], *good[500:])
    host.provider.fail("embedding", 500, model="newer", when=lambda request: bool({*bad} & {*request.texts}))
    host.switch_embedder("newer")
    host.chat().say("Hello")

    eventually(lambda: host.stats()["embedding_swap"]["stats"]["swaps_completed"], timeout=90)

    stats = host.stats()
    store = stats["stores"]["default"]
    assert (store["memories"], store["waiting_for_vectors"]) == (1000, 3) and "newer" in store["model"]
    assert stats["per_subdir_breaker"]["default"]["failure_count"] == 0
    ids = [memory["id"] for memory in host.memories() if memory["text"] in bad]
    assert len(ids) == 3 and any(all(key in n["message"] for key in ids) for n in stats["status"]["problems"])
    for text in bad:
        assert text in host.chat().say(f"What is the {text.split()[1]} code?").prompt
