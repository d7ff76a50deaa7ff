from ..area import Area


class MendsArea(Area):
    pass
