from ..declaration import Feature

FEATURES: tuple[Feature, ...] = ()
