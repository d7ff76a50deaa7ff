from ..area import Area


class StoresArea(Area):
    pass
