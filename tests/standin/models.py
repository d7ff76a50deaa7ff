"""Models over OpenAI's wire format. Errors are named, worded and given a `status_code` as LiteLLM's are."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx
from langchain_core.embeddings import Embeddings

CLIENT_OPTIONS = {"timeout": 600, "verify": False}
ERROR_NAMES = {
    400: "BadRequestError",
    401: "AuthenticationError",
    422: "BadRequestError",
    429: "RateLimitError",
}


@dataclass
class ModelConfig:
    provider: str
    name: str
    api_base: str = ""
    ctx_length: int = 0
    kwargs: dict = field(default_factory=dict)

    def build_kwargs(self):
        return {"api_base": self.api_base, **self.kwargs}


def provider_error(status, text):
    name = ERROR_NAMES.get(status, "InternalServerError")
    if "maximum context length" in text:
        name = "ContextWindowExceededError"
    return type(name, (Exception,), {"status_code": status})(f"litellm.{name}: OpenAIException - {text}")


@contextmanager
def provider_errors():
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise provider_error(error.response.status_code, error.response.json()["error"]["message"]) from None
    except httpx.TransportError as error:
        raise provider_error(500, "Connection error.") from error


class ChatModel:
    def __init__(self, config):
        self.model_name = f"openai/{config.name}"
        self.a0_model_conf = config

    async def unified_call(self, system_message="", user_message="", **kwargs):
        messages = [{"role": "system", "content": system_message}, {"role": "user", "content": user_message}]
        body = {"model": self.a0_model_conf.name, "messages": messages}
        with provider_errors():
            async with httpx.AsyncClient(**CLIENT_OPTIONS) as client:
                response = await client.post(f"{self.a0_model_conf.api_base}/chat/completions", json=body)
            return response.raise_for_status().json()["choices"][0]["message"]["content"], ""


class EmbeddingModel(Embeddings):
    def __init__(self, name, kwargs):
        self.model_name = name
        self.kwargs = kwargs

    def embed_documents(self, texts):
        return self._embed(texts)

    def embed_query(self, text):
        return self._embed([text])[0]

    def _embed(self, texts):
        vendor, _, model = self.model_name.partition("/")
        if vendor != "openai":
            raise provider_error(400, f"LLM Provider NOT provided. You passed model={self.model_name}")
        with provider_errors():
            url = f"{self.kwargs['api_base']}/embeddings"
            response = httpx.post(url, json={"model": model, "input": texts}, **CLIENT_OPTIONS)
            return [item["embedding"] for item in response.raise_for_status().json()["data"]]


def get_embedding_model(provider, name, model_config=None, **kwargs):
    return EmbeddingModel(name, kwargs)
