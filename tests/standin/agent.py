import json
import uuid
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import ClassVar

from plugins._model_config.helpers import model_config

from helpers import files, modules, plugins
from helpers.defer import DeferredTask
from helpers.extension import call_extensions_async, call_extensions_sync, extensible
from helpers.history import History
from helpers.log import Log
from helpers.notification import NotificationManager
from helpers.tool import Tool

current_chat = ContextVar("current_chat", default=None)


@dataclass
class AgentConfig:
    profile: str = "agent0"
    knowledge_subdirs: list = field(default_factory=lambda: ["custom", "default"])


@dataclass
class UserMessage:
    message: str


@dataclass
class LoopData:
    user_message: object = None
    iteration: int = -1
    system: list = field(default_factory=list)
    extras_temporary: dict = field(default_factory=dict)
    extras_persistent: dict = field(default_factory=dict)
    params_temporary: dict = field(default_factory=dict)
    params_persistent: dict = field(default_factory=dict)
    last_response: str = ""
    current_tool: object = None


class AgentContext:
    streaming_agent = None
    _contexts: ClassVar[dict] = {}
    _notifications = NotificationManager()

    def __init__(self, config):
        self.id = uuid.uuid4().hex[:8]
        self.config = config
        self.data = {}
        self.log = Log()
        self.task = None
        self.streaming_agent = None
        self._contexts[self.id] = self
        self.agent0 = Agent(0, config, self)

    @staticmethod
    def get(id):
        return AgentContext._contexts.get(id)

    @staticmethod
    def all():
        return list(AgentContext._contexts.values())

    @staticmethod
    def current():
        return AgentContext.get(current_chat.get())

    @staticmethod
    def use(id):
        current_chat.set(id)
        return AgentContext.get(id)

    @classmethod
    def get_notification_manager(cls):
        return cls._notifications

    def get_agent(self):
        return self.agent0

    def get_data(self, key):
        return self.data.get(key)

    def set_data(self, key, value):
        self.data[key] = value

    def is_running(self):
        return bool(self.task and self.task.is_alive())

    @staticmethod
    @extensible
    def remove(id):
        context = AgentContext._contexts.pop(id, None)
        if context and context.task:
            context.task.kill()
        return context

    @extensible
    def kill_process(self):
        if self.task:
            self.task.kill()

    @extensible
    def reset(self):
        self.kill_process()
        self.log = Log()
        self.agent0 = Agent(0, self.config, self)

    def communicate(self, message):
        self.task = DeferredTask("AgentContext")
        return self.task.start_task(self._process_chain, self.agent0, message)

    async def _process_chain(self, agent, message):
        agent.hist_add_user_message(message)
        reply = await agent.monologue()
        await call_extensions_async("process_chain_end", agent, data={})
        return reply


class Agent:
    DATA_NAME_SUPERIOR = "_superior"

    def __init__(self, number, config, context):
        self.number = number
        self.agent_name = f"A{number}"
        self.config = config
        self.context = context
        self.history = History()
        self.last_user_message = None
        self.data = {}
        call_extensions_sync("agent_init", self)

    def get_data(self, key):
        return self.data.get(key)

    def set_data(self, key, value):
        self.data[key] = value

    @extensible
    async def monologue(self):
        while True:
            self.loop_data = LoopData(user_message=self.last_user_message)
            try:
                await self._point("monologue_start")
                while (reply := await self._guarded_step()) is None:
                    pass
                return reply
            except Exception as error:
                await self.handle_exception("monologue", error)
            finally:
                if self.context.is_running():
                    await self._point("monologue_end")

    async def _guarded_step(self):
        self.loop_data.iteration += 1
        self.loop_data.params_temporary = {}
        await self._point("message_loop_start")
        try:
            return await self._use_tool(await self._ask_chat_model())
        except Exception as error:
            await self.handle_exception("message_loop", error)
        finally:
            if self.context.is_running():
                await self._point("message_loop_end")

    async def _point(self, name, **kwargs):
        await call_extensions_async(name, self, loop_data=self.loop_data, **kwargs)

    async def _ask_chat_model(self):
        step = self.loop_data
        await self._point("message_loop_prompts_before")
        step.system = ["You are a stand-in for Agent Zero."]
        await self._point("system_prompt", system_prompt=step.system)
        await self._point("message_loop_prompts_after")
        extras = json.dumps(step.extras_persistent | step.extras_temporary, ensure_ascii=False)
        step.extras_temporary.clear()
        await self._point("before_main_llm_call")
        call_data = {"model": model_config.build_chat_model(self), "a0_responses_function_tools": []}
        await call_extensions_async("chat_model_call_before", self, call_data=call_data)
        prompt = f"{self.history.output_text()}\n[EXTRAS]\n{extras}"
        response, _ = await call_data["model"].unified_call("\n\n".join(step.system), prompt)
        await call_extensions_async(
            "chat_model_call_after", self, call_data=call_data, response=response, reasoning=""
        )
        step.last_response = response
        self.hist_add_message(True, response)
        return json.loads(response)

    async def _use_tool(self, request):
        name, arguments = request["tool_name"], request["tool_args"]
        paths = plugins.search_paths(self, "tools", f"{name}.py")
        if not paths:
            self.hist_add_warning(f"Tool {name} not found.")
            return None
        tool = modules.load_class(paths[0], Tool)(self, name, None, arguments, "", self.loop_data)
        self.loop_data.current_tool = tool
        await tool.before_execution(**arguments)
        await call_extensions_async("tool_execute_before", self, tool_name=name, tool_args=arguments)
        response = await tool.execute(**arguments)
        await call_extensions_async("tool_execute_after", self, tool_name=name, response=response)
        await tool.after_execution(response)
        return response.message if response.break_loop else None

    @extensible
    async def handle_exception(self, location, exception):
        raise exception

    @extensible
    async def call_utility_model(self, system, message, callback=None, background=False):
        model = model_config.build_utility_model(self)
        call_data = {
            "model": model,
            "system": system,
            "message": message,
            "callback": callback,
            "background": background,
        }
        await call_extensions_async("util_model_call_before", self, call_data=call_data)
        response, _ = await call_data["model"].unified_call(
            system_message=call_data["system"],
            user_message=call_data["message"],
            response_callback=None,
            rate_limiter_callback=None,
        )
        await call_extensions_async("util_model_call_after", self, call_data=call_data, response=response)
        return response

    @extensible
    def read_prompt(self, file, **values):
        return files.fill_template(plugins.search_paths(self, "prompts", file)[0], values)

    def parse_prompt(self, file, **values):
        return self.read_prompt(file, **values)

    def hist_add_message(self, ai, content):
        content_data = {"content": content}
        call_extensions_sync("hist_add_before", self, content_data=content_data, ai=ai)
        return self.history.add_message(ai, content_data["content"])

    @extensible
    def hist_add_user_message(self, message, intervention=False):
        self.last_user_message = self.hist_add_message(False, {"user_message": message.message})
        return self.last_user_message

    def hist_add_warning(self, message, id=""):
        return self.hist_add_message(False, {"system_warning": message})

    def hist_add_tool_result(self, tool_name, tool_result):
        return self.hist_add_message(False, {"tool_name": tool_name, "tool_result": tool_result})

    def concat_messages(self, history):
        return history.output_text(ai_label="assistant")
