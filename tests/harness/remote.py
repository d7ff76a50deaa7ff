"""Functions that `Host` runs inside the host process. Each travels alone, so each has its own imports."""


def allow_port(port):
    import fence

    fence.allowed_ports.add(port)


def call_plugins(name, *arguments):
    from helpers import plugins

    getattr(plugins, name)(*arguments)


def create_chat(project):
    from agent import AgentContext
    from initialize import initialize_agent

    from helpers import projects

    context = AgentContext(config=initialize_agent())
    if project:
        projects.activate_project(context.id, project)
    return context.id


def chat_log(chat_id):
    from agent import AgentContext

    context = AgentContext.get(chat_id)
    return [item.output() for item in list(context.log.logs)] if context else []


def chat_history(chat_id):
    from agent import AgentContext

    return AgentContext.get(chat_id).agent0.history.output_text()


def stop_chat(chat_id):
    from agent import AgentContext

    AgentContext.get(chat_id).kill_process()


async def tasks():
    """Runs on the loop itself, so a job that was only just submitted has been started."""
    import asyncio

    others = [repr(task) for task in asyncio.all_tasks() - {asyncio.current_task()}]
    return [task for task in others if "/litellm/" not in task]  # Its logging worker never ends.


async def insert_memories(chat_id, texts, metadata):
    from agent import AgentContext
    from langchain_core.documents import Document
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get(AgentContext.get(chat_id).agent0)
    return await memory.insert_documents([Document(text, metadata=dict(metadata)) for text in texts])


async def list_memories(chat_id):
    from agent import AgentContext
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get(AgentContext.get(chat_id).agent0)
    return [{**doc.metadata, "text": doc.page_content} for doc in list(memory.db.get_all_docs().values())]


def remove_chat(chat_id):
    from agent import AgentContext

    AgentContext.remove(chat_id)


def notifications():
    from agent import AgentContext

    manager = AgentContext.get_notification_manager()
    return [{**item.output(), "sent": manager.updates.count(item.no)} for item in list(manager.notifications)]


async def announce_embedding_change():
    from helpers.extension import call_extensions_async

    await call_extensions_async("embedding_model_changed")


def shorten_stock_waits(recall_timeout):
    from helpers import extension

    waits = {"SEARCH_TIMEOUT": recall_timeout, "RETRY_DELAY_SECONDS": 0.05}
    for point in ("message_loop_prompts_after", "_functions/agent/Agent/handle_exception/end"):
        for cls in extension._get_extension_classes(point):
            constants = cls.execute.__globals__
            constants.update({name: value for name, value in waits.items() if name in constants})
