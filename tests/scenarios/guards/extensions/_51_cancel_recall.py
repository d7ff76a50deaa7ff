from helpers.extension import Extension


class CancelRecall(Extension):
    """Cancels the recall's task before its first step, which leaves its inner coroutine unstarted."""

    def execute(self, **kwargs):
        self.agent.get_data("_recall_memories_task").cancel()
        self.agent.set_data("_recall_memories_task", None)
