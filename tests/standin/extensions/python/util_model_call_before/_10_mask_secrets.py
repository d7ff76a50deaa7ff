from helpers.extension import Extension
from helpers.secrets import get_secrets_manager


class MaskSecrets(Extension):
    def execute(self, call_data, **kwargs):
        call_data["message"] = get_secrets_manager(self.agent.context).mask_values(call_data["message"])
