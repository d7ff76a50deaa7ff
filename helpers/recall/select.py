"""The steps that choose among the candidates, as the `_memory` plugin's settings ask."""

from ..steps import Ports
from .data import Recall


async def post_filter(recall: Recall, ports: Ports) -> Recall:
    found = recall.kept()
    if not (recall.post_filters and found and recall.chat and recall.message):
        return recall
    texts = [candidate.labelled for candidate in found]
    picked = await recall.chat.pick_relevant(texts, recall.message.text, recall.message.history)
    if picked is None:
        return recall
    chosen = [found[at] for at in picked if type(at) is int and 0 <= at < len(found)]
    return recall.keeping(chosen, "post_filter")


def cut(recall: Recall, ports: Ports) -> Recall:
    return recall.keeping_each(lambda section: section.most_kept, "max_result")
