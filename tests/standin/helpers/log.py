from dataclasses import asdict, dataclass, field

LONGEST_HEADING = 120


@dataclass(eq=False)
class LogItem:
    type: str
    heading: str = ""
    content: str = ""
    kvps: dict = field(default_factory=dict)

    def update(self, type=None, heading=None, content=None, kvps=None, update_progress=None, id=None, **more):
        self.type = type or self.type
        self.heading = self.heading if heading is None else heading[:LONGEST_HEADING]
        self.content = self.content if content is None else content
        self.kvps = (self.kvps if kvps is None else kvps) | more

    def stream(self, **additions):
        self.update(**{key: self.kvps.get(key, "") + text for key, text in additions.items()})

    def output(self):
        return asdict(self)


class Log:
    def __init__(self):
        self.logs = []

    def log(self, type, heading=None, content=None, **more):
        item = LogItem(type)
        item.update(heading=heading, content=content, **more)
        self.logs.append(item)
        return item
