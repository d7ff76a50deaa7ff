"""Files that must not, or need not, reach a bank."""

import re

_SECRET = re.compile(
    r"(?:^|/)(?:\.env[^/]*|[^/]*\.env|\.(?:npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|dockercfg)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)[^/]*|kubeconfig|[^/]*service[_-]?account[^/]*\.json"
    r"|(?:[^/]*[._-])?(?:secrets?|credentials?|passwords?)(?:[._-][^/]*)?"
    r"|[^/]*\.(?:pem|key|p12|pfx|jks|keystore|ppk|kdbx|gpg|asc|tfvars|tfstate))$"
    r"|(?:^|/)(?:\.ssh|\.aws|\.gnupg|\.kube|\.docker|\.git|\.a0proj|\.?secrets)/",
    re.IGNORECASE,
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|vendor|dist|build|target|__pycache__|__snapshots__|\.venv|venv|generated)/"
    r"|(?:\.lock|-lock\.(?:json|yaml)|(?:^|/)go\.sum|\.min\.(?:js|css)|\.map|\.snap|\.svg|\.pb\.go"
    r"|_pb2(?:_grpc)?\.pyi?|\.generated\.\w+)$"
)
_MARK = re.compile(r"@generated|generated\b.{0,80}\bdo not (?:edit|modify)", re.IGNORECASE)


def looks_secret(path: str) -> bool:
    return bool(_SECRET.search(path))


def is_generated(path: str) -> bool:
    return bool(_GENERATED.search(path))


def says_generated(text: str) -> bool:
    return bool(_MARK.search(text[:600]))
