import models

from helpers import plugins


def get_utility_model_config(agent=None):
    return plugins.get_plugin_config("_model_config", agent)["utility_model"]


def get_embedding_model_config(agent=None):
    return plugins.get_plugin_config("_model_config", agent)["embedding_model"]


def get_embedding_model_config_object(agent=None):
    return _as_object(get_embedding_model_config(agent))


def build_chat_model(agent=None):
    return models.ChatModel(_as_object(plugins.get_plugin_config("_model_config", agent)["chat_model"]))


def build_utility_model(agent=None):
    return models.ChatModel(_as_object(get_utility_model_config(agent)))


def _as_object(slot):
    return models.ModelConfig(
        slot["provider"], slot["name"], slot["api_base"], slot.get("ctx_length", 0), slot["kwargs"]
    )
