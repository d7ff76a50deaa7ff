import json
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner
from langchain_community.embeddings import FakeEmbeddings
from langchain_community.vectorstores import FAISS

from helpers.cli.main import main
from helpers.store.environment import Environment, StorePolicy
from helpers.store.store import Store


class Tree:
    """The folder of an Agent Zero that is not running."""

    def __init__(self, root):
        self.root = root
        self.default = root / "usr/memory/default"
        self.write("plugins/_memory/plugin.yaml", "")

    def write(self, path, text):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def configure(self, scope="usr", **settings):
        self.write(f"{scope}/plugins/memory_hardening/config.json", json.dumps(settings))

    def run(self, command, *arguments, **options):
        words = [command, "--a0", *map(str, (self.root, *arguments))]
        return CliRunner().invoke(main, words, catch_exceptions=False, **options)

    def json(self, *arguments, code=0):
        result = self.run(*arguments, "--json")
        assert result.exit_code == code, result.output
        return json.loads(result.stdout)

    def save_as_stock(self, folder=None, **texts):
        """Through LangChain, as Agent Zero does."""
        folder, rows = folder or self.default, np.random.default_rng(len(texts)).random((len(texts), 8))
        metadatas = [{"id": key, "area": "main"} for key in texts]
        pairs = zip(texts.values(), rows, strict=True)
        FAISS.from_embeddings(pairs, FakeEmbeddings(size=8), metadatas, list(texts)).save_local(str(folder))
        (folder / "embedding.json").write_text('{"model_provider": "mock", "model_name": "small"}')

    def read_as_stock(self):
        db = FAISS.load_local(str(self.default), FakeEmbeddings(size=8), allow_dangerous_deserialization=True)
        return {key: document.page_content for key, document in db.docstore._dict.items()}

    def plugin_store(self, **environment):
        return closing(
            Store("default", self.default, Environment(lambda: StorePolicy.under(self.root), **environment))
        )

    def files(self):
        """Of the folder around it too."""
        paths = self.root.parent.rglob("*")
        return {path: path.is_file() and (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.fixture
def a0(tmp_path, monkeypatch):
    monkeypatch.delenv("HINDSIGHT_API_KEY", raising=False)
    return Tree(tmp_path / "agent zero")


@pytest.fixture
def stocked(a0):
    """With a store that the plugin has never seen."""
    a0.save_as_stock(tea="Prefers tea.", oslo="Lives in Oslo.")
    return a0
