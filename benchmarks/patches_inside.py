"""The parts of the hot patches' benchmark that run inside the host. Each does its own imports."""


async def fill(texts, areas, padding=0):
    """Replace the store's content: `texts` with their real vectors, then `padding` with random ones."""
    import sys

    import numpy as np
    from plugins._memory.helpers.memory import Memory

    db = (await Memory.get_by_subdir("default")).db
    records = sys.modules[type(db.store).__module__.replace(".store.store", ".store.records")]
    known = vars(sys).setdefault("benchmark_vectors", {})
    new = [text for text in texts if text not in known]
    known.update(zip(new, db.embedding_function.model.embed_documents(new) if new else [], strict=True))
    noise = np.random.default_rng(0).standard_normal((padding, 384), dtype=np.float32)
    vectors = np.vstack([[known[text] for text in texts], noise / np.linalg.norm(noise, axis=1)[:, None]])
    bodies = [*texts, *(f"{texts[number % len(texts)]} {number}" for number in range(padding))]
    memories = [
        records.Record(f"m{number}", body, {"area": areas[number % len(areas)], "shard": number % 20})
        for number, body in enumerate(bodies)
    ]
    db.store.commit(remove=list(db.store.all()))
    db.store.commit(memories, embedded=records.Embedded(db.store.serving_model(), vectors.astype("float32")))
    db.store.checkpoint()


async def top_solutions(queries):
    """True matches returned, and how many there are by exhaustive search at the recall threshold."""
    import sys

    import numpy as np
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get_by_subdir("default")
    solutions = [doc for doc in memory.db.get_all_docs().values() if doc.metadata["area"] == "solutions"]
    vectors = np.array([sys.benchmark_vectors[doc.page_content] for doc in solutions])
    returned = true = 0
    for query in queries:
        scores = (1 + vectors @ await memory.db.embedding_function.aembed_query(query)) / 2
        best = {solutions[at].page_content for at in np.argsort(-scores)[:8] if scores[at] >= 0.7}
        found = await memory.search_similarity_threshold(query, 8, 0.7, "area == 'solutions'")
        returned, true = returned + len(best & {doc.page_content for doc in found}), true + len(best)
    return returned, true


async def recall(chats, embedder_down=False):
    """For each chat (a list of alternating messages): the recalled text, and the seconds that recall took."""
    import time

    import initialize
    import models
    from agent import AgentContext, LoopData, UserMessage
    from plugins._memory.helpers.memory import Memory

    from helpers import extension

    def refuse(*args, **kwargs):
        raise ConnectionError("down")

    steps = {
        "monologue_start": ["MemoryInit"],
        "message_loop_prompts_after": ["RecallMemories", "RecallWait"],
    }
    await Memory.get_by_subdir("default")
    working, results = models.LocalSentenceTransformerWrapper.embed_query, []
    models.LocalSentenceTransformerWrapper.embed_query = refuse if embedder_down else working
    for messages in chats:
        agent = AgentContext(initialize.initialize_agent()).agent0
        for number, text in enumerate(messages):
            if number % 2:
                agent.history.add_message(
                    True, '{"tool_name": "response", "tool_args": {"text": "' + text + '"}}'
                )
            else:
                agent.hist_add_user_message(UserMessage(text))
        agent.loop_data = loop_data = LoopData(user_message=agent.last_user_message, iteration=0)
        loop_data.history_output = agent.history.output()  # As the host does before any recall.
        await extension.call_extensions_async("_functions/agent/Agent/monologue/start", agent, data={})
        live = [
            found
            for point, names in steps.items()
            for found in extension._get_extension_classes(point, agent=agent)
            if found.__name__ in names
        ]
        started = time.perf_counter()
        try:
            for step in live:
                await step(agent=agent).execute(loop_data=loop_data)
        except ConnectionError:
            loop_data.extras_persistent.clear()  # Stock ends the turn here.
        results.append((loop_data.extras_persistent.get("memories", ""), time.perf_counter() - started))
        AgentContext.remove(agent.context.id)
    models.LocalSentenceTransformerWrapper.embed_query = working
    return results


async def filtered_search(conditions, rounds):
    """Median seconds of each filtered search, without embedding, and of a bare FAISS search."""
    import statistics
    import time

    import faiss
    import numpy as np
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get_by_subdir("default")
    vectors = np.random.default_rng(1).standard_normal((len(memory.db.get_all_docs()), 384), dtype=np.float32)
    index, query = faiss.IndexFlatIP(384), vectors[:1] / np.linalg.norm(vectors[0])
    index.add(vectors)
    embedder, as_list = memory.db.embedding_function, query[0].tolist()

    async def known_vector(text):
        return as_list

    embedder.aembed_query = known_vector
    seconds = {name: [] for name in ("bare", *conditions)}
    for _ in range(rounds):
        for name, samples in seconds.items():
            time.sleep(0.05)  # Lets the previous library's threads stop spinning.
            started = time.perf_counter()
            if name == "bare":
                index.search(query, 12)
            else:
                assert len(await memory.search_similarity_threshold("query", 12, 0, name)) == 12
            samples.append(time.perf_counter() - started)
    del embedder.aembed_query
    return {name: statistics.median(samples) for name, samples in seconds.items()}
