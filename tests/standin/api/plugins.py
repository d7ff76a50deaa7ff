import json
from pathlib import Path

from helpers import plugins
from helpers.api import ApiHandler
from helpers.extension import extensible


class Plugins(ApiHandler):
    async def process(self, input, request):
        if input["action"] == "get_config":
            return self._get_config(input)
        plugins.save_plugin_config(input["plugin_name"], input["project_name"], "", input["settings"])
        return {"ok": True}

    @extensible
    def _get_config(self, input):
        """A saved file is read raw, past the plugin's hook."""
        name = input["plugin_name"]
        saved = plugins.find_plugin_asset(name, "config.json", project_name=input["project_name"])
        data = json.loads(Path(saved["path"]).read_text()) if saved else plugins.get_plugin_config(name)
        return {"ok": True, "data": data}
