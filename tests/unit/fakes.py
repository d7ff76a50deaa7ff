from helpers.core.events import EventStream
from helpers.core.settings import resolve


class FakeClock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


class RecordedEvents(EventStream):
    def __init__(self):
        super().__init__()
        self.seen = []
        self.subscribe(self.seen.append)

    def of(self, kind):
        return [event for event in self.seen if isinstance(event, kind)]


class ProviderError(Exception):
    def __init__(self, status_code, message):
        super().__init__(message)
        self.status_code = status_code


def settings(**saved):
    resolved, complaints = resolve(saved)
    assert not complaints
    return resolved
