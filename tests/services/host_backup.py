"""The host's Backup and Restore through its routes, and an outbox that is not delivered meanwhile."""

import io
import json
import zipfile


def back_up(host):
    metadata = {"include_patterns": [f"{host.usr}/**"], "exclude_patterns": [], "include_hidden": True}
    return host.post("/api/backup_create", metadata).content


def names_in(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as backup:
        return {name.rpartition("/usr/")[2] for name in backup.namelist()}


def restore(host, archive, **form):
    metadata = json.dumps({"include_patterns": [f"{host.usr}/**"], "exclude_patterns": []})
    reply = host.client(login=True, csrf=True).http.post(
        "/api/backup_restore", data={"metadata": metadata, **form}, files={"backup_file": ("b.zip", archive)}
    )
    assert reply.json()["success"] and not reply.json()["errors"], reply.text[:500]


def queue(label, count, size=0):
    """Runs in the host. The lines go to the project `idle`, in which Hindsight must be off."""
    from usr.plugins.memory_hardening.helpers.host import entry

    backend = entry.plugin().hindsight.backend
    workspace = backend.workspace_of("idle", "agent0")

    def write(parts, text):
        item = parts.retainer.item(workspace, "note", "", text, "")
        parts.retainer.queue(parts.banks.target(workspace), [item])

    names = [f"{label}-{number}" for number in range(count)]
    for name in names:
        backend.backlog.add(lambda parts, name=name: write(parts, f"{name} {'x' * size}")).result()
    return names


def queued():
    """Runs in the host."""
    from usr.plugins.memory_hardening.helpers.host import entry

    async def read(parts):
        entries = parts.outbox.page(None, 0, 10**6)
        return sorted(e.item.document["content"].split()[0] for e in entries if e.item.kind == "note")

    return entry.plugin().hindsight.backend.submit(read).result()
