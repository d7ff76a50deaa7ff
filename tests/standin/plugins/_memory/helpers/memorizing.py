"""What the two memorize extensions share."""

from plugins._memory.helpers.memory import Memory

from helpers import dirty_json, errors, plugins
from helpers.defer import DeferredTask

HISTORY_LIMIT = 80_000


def start(extension, loop_data, heading):
    if plugins.get_plugin_config("_memory", extension.agent)["memory_memorize_enabled"]:
        line = extension.agent.context.log.log(type="util", heading=heading)
        DeferredTask().start_task(extension.memorize, loop_data, line)


async def extract_and_store(agent, line, prompt, area, as_text):
    """A failure leaves a traceback in the chat and the line unfinished, and is never retried."""
    try:
        threshold = plugins.get_plugin_config("_memory", agent)["memory_memorize_replace_threshold"]
        memory = await Memory.get(agent)
        history = agent.concat_messages(agent.history)[-HISTORY_LIMIT:]
        reply = await agent.call_utility_model(
            system=agent.read_prompt(prompt), message=history, background=True
        )
        entries = dirty_json.try_parse(reply)
        texts = [as_text(entry) for entry in (entries if isinstance(entries, list) else [entries])]
        for text in texts:
            if threshold > 0:
                await memory.delete_documents_by_query(
                    query=text, threshold=threshold, filter=f"area=='{area}'"
                )
            await memory.insert_text(text=text, metadata={"area": area})
        line.update(heading=f"{len(texts)} entries memorized.")
    except Exception as error:
        heading = f"Memorize {'memories' if area == 'fragments' else area} extension error"
        agent.context.log.log(type="warning", heading=heading, content=errors.format_error(error))
