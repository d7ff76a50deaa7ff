import json
from dataclasses import dataclass


@dataclass(eq=False)
class Message:
    ai: bool
    content: str | dict

    def output_text(self, human_label="user", ai_label="ai"):
        text = self.content if isinstance(self.content, str) else json.dumps(self.content, ensure_ascii=False)
        return f"{ai_label if self.ai else human_label}: {text}"


class History:
    def __init__(self):
        self._messages = []

    def add_message(self, ai, content):
        self._messages.append(message := Message(ai, content))
        return message

    def output(self):
        return [{"ai": message.ai, "content": message.content} for message in self._messages]

    def output_text(self, human_label="user", ai_label="ai"):
        return "\n".join(message.output_text(human_label, ai_label) for message in self._messages)
