"""The doctor's check of the targets of notifications. It reads what is stored, and sends nothing."""

from collections.abc import Iterator

from elman.clock import format_time
from elman.doctor.findings import Finding, Level
from elman.notify.progress import LocalProgress, SharedProgress
from elman.workspace.workspace import Workspace

CHECK = "notify"


def check_targets(workspace: Workspace, cluster_id: str) -> Iterator[Finding]:
    group = workspace.config.elman.group
    places = SharedProgress(workspace.store, group), LocalProgress(workspace.folder, cluster_id, group)
    for target in workspace.config.notify:
        where, command = f"[notify:{target.name}]", f"elman notify test {target.name}"
        known = [progress for place in places if (progress := place.get(target.name))]
        if failing := next((progress for progress in known if progress.error), None):
            since = format_time(failing.failing_since_ms or 0)
            message = f"{where} has been failing since {since}: {failing.error}. Its lines are waiting"
            yield Finding(CHECK, Level.ERROR, message, "Mend the URL or the service, and try it", command)
        elif workspace.store.error:
            yield Finding(
                CHECK, Level.WARNING, f"Whether {where} is failing is unknown: {workspace.store.error}"
            )
        elif not known:
            message = f"No daemon is known to have started with {where}"
            yield Finding(CHECK, Level.NOTICE, message, "To try it from here", command)
        else:
            yield Finding(CHECK, Level.OK, f"No failure of {where} is on record; `{command}` tries it")
