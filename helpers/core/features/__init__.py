"""Every feature and setting of the plugin."""

from . import file_log, guards, hindsight, patches, store

FEATURES = (*guards.FEATURES, *store.FEATURES, *patches.FEATURES, *hindsight.FEATURES, *file_log.FEATURES)
SETTINGS = {setting.key: setting for feature in FEATURES for setting in feature.all_settings}
