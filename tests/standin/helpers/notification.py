from dataclasses import asdict, dataclass
from enum import Enum

NotificationType = Enum(
    "NotificationType", {n.upper(): n for n in ("info", "success", "warning", "error", "progress")}
)
NotificationPriority = Enum("NotificationPriority", {"NORMAL": 10, "HIGH": 20})


@dataclass
class NotificationItem:
    no: int
    type: str
    priority: int
    message: str
    title: str = ""
    detail: str = ""
    display_time: int = 3
    group: str = ""
    id: str = ""

    def output(self):
        return asdict(self)


class NotificationManager:
    def __init__(self):
        self.notifications = []
        self.updates = []

    @staticmethod
    def send_notification(type, priority, message, title="", **options):
        from agent import AgentContext

        manager = AgentContext.get_notification_manager()
        shown = manager.notifications
        no = next((old.no for old in shown if old.id and old.id == options.get("id")), len(shown))
        item = NotificationItem(
            no, NotificationType(type).value, NotificationPriority(priority).value, message, title, **options
        )
        shown[no : no + 1] = [item]
        manager.updates.append(no)
        return item
