"""Every feature and setting of the plugin."""

from . import backup, guards, hindsight, monitoring, patches, pins, project_memory, reranker, store

FEATURES = (
    *guards.FEATURES,
    *pins.FEATURES,
    *reranker.FEATURES,
    *store.FEATURES,
    *backup.FEATURES,
    *patches.FEATURES,
    *hindsight.FEATURES,
    *project_memory.FEATURES,
    *monitoring.FEATURES,
)
SETTINGS = {setting.key: setting for feature in FEATURES for setting in feature.all_settings}
