import asyncio
import threading
from typing import ClassVar

THREAD_BACKGROUND = "Background"


class EventLoopThread:
    """One loop for each name, shared by everything that asks for that name."""

    _instances: ClassVar[dict] = {}
    _lock = threading.Lock()

    def __new__(cls, thread_name=THREAD_BACKGROUND):
        with cls._lock:
            if thread_name not in cls._instances:
                self = super().__new__(cls)
                self.thread_name = thread_name
                self.loop = asyncio.new_event_loop()
                self.thread = threading.Thread(target=self.loop.run_forever, name=thread_name, daemon=True)
                self.thread.start()
                cls._instances[thread_name] = self
            return cls._instances[thread_name]

    def run_coroutine(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)


class DeferredTask:
    def __init__(self, thread_name=THREAD_BACKGROUND):
        self.event_loop_thread = EventLoopThread(thread_name)
        self._future = None

    def start_task(self, function, *args, **kwargs):
        async def run():
            return await function(*args, **kwargs)

        self._future = self.event_loop_thread.run_coroutine(run())
        return self

    def is_alive(self):
        return not (self._future and self._future.done())

    def result_sync(self, timeout=None):
        return self._future.result(timeout)

    def kill(self):
        self._future.cancel()
