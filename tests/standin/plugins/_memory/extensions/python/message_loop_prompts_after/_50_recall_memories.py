import asyncio

from plugins._memory.helpers.memory import Memory

from helpers import dirty_json, errors, plugins
from helpers.extension import Extension

DATA_NAME_TASK = "_recall_memories_task"
DATA_NAME_ITER = "_recall_memories_iter"
SEARCH_TIMEOUT = 30
FILTERS = {"memories": "area == 'main' or area == 'fragments'", "solutions": "area == 'solutions'"}


class RecallMemories(Extension):
    async def execute(self, loop_data, **kwargs):
        config = plugins.get_plugin_config("_memory", self.agent)
        if not config["memory_recall_enabled"]:
            return
        task = None
        if loop_data.iteration % config["memory_recall_interval"] == 0:
            line = self.agent.context.log.log(type="util", heading="Searching memories...")
            search = self.search_memories(loop_data=loop_data, log_item=line, **kwargs)
            task = asyncio.create_task(asyncio.wait_for(search, SEARCH_TIMEOUT))
        self.agent.set_data(DATA_NAME_TASK, task)
        self.agent.set_data(DATA_NAME_ITER, loop_data.iteration)

    async def search_memories(self, log_item, loop_data, **kwargs):
        for kind in FILTERS:
            loop_data.extras_persistent.pop(kind, None)
        config = plugins.get_plugin_config("_memory", self.agent)
        chat = {
            "message": loop_data.user_message.output_text(),
            "history": self.agent.history.output_text()[-config["memory_recall_history_len"] :],
        }
        query = "\n\n".join(chat.values())
        if config["memory_recall_query_prep"] and not (query := await self._ask("memories_query", **chat)):
            log_item.update(heading="Failed to generate memory query")
            return
        memory = await Memory.get(self.agent)
        hits = []
        for kind, areas in FILTERS.items():
            docs = await memory.search_similarity_threshold(
                query=query,
                limit=config[f"memory_recall_{kind}_max_search"],
                threshold=config["memory_recall_similarity_threshold"],
                filter=areas,
            )
            hits += [(kind, doc.page_content) for doc in docs]
        if not hits:
            log_item.update(heading="No memories or solutions found")
            return
        numbered = {number: text for number, (_, text) in enumerate(hits)}
        if config["memory_recall_post_filter"] and (
            reply := await self._ask("memories_filter", memories=numbered, **chat)
        ):
            hits = [hits[number] for number in dirty_json.try_parse(reply) if number in numbered]
        counts = []
        for kind in FILTERS:
            texts = [text for of, text in hits if of == kind][: config[f"memory_recall_{kind}_max_result"]]
            counts.append(len(texts))
            if texts:
                block = {kind: "\n\n".join(texts)}
                log_item.update(**block)
                loop_data.extras_persistent[kind] = self.agent.parse_prompt(
                    f"agent.system.{kind}.md", **block
                )
        log_item.update(heading="{} memories and {} relevant solutions found".format(*counts))

    async def _ask(self, prompt, **values):
        try:
            return await self.agent.call_utility_model(
                system=self.agent.read_prompt(f"memory.{prompt}.sys.md"),
                message=self.agent.read_prompt(f"memory.{prompt}.msg.md", **values),
            )
        except Exception as error:
            heading = "Recall memories extension error:"
            self.agent.context.log.log(type="warning", heading=heading, content=errors.format_error(error))
