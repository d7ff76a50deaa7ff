from plugins._memory.helpers import memorizing

from helpers.extension import Extension


def as_text(entry):
    return (
        "# Problem\n {problem}\n# Solution\n {solution}".format(**entry) if isinstance(entry, dict) else entry
    )


class MemorizeSolutions(Extension):
    def execute(self, loop_data, **kwargs):
        memorizing.start(self, loop_data, "Memorizing solutions...")

    async def memorize(self, loop_data, log_item, **kwargs):
        await memorizing.extract_and_store(
            self.agent, log_item, "memory.solutions_sum.sys.md", "solutions", as_text
        )
