"""Every feature and setting of the plugin."""

from . import dashboard, file_log, guards, hindsight, metrics, patches, project_memory, store

FEATURES = (
    *guards.FEATURES,
    *store.FEATURES,
    *patches.FEATURES,
    *hindsight.FEATURES,
    *project_memory.FEATURES,
    *dashboard.FEATURES,
    *metrics.FEATURES,
    *file_log.FEATURES,
)
SETTINGS = {setting.key: setting for feature in FEATURES for setting in feature.all_settings}
