from ..area import Area


class HindsightArea(Area):
    pass
