from helpers.extension import Extension


class ChatMarker(Extension):
    """Lets the mock provider tell whose prompt it has when chats overlap."""

    def execute(self, system_prompt, **kwargs):
        system_prompt.append(f"[test chat {self.agent.context.id}]")
