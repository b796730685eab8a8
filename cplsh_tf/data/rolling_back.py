"""What going back to an earlier version keeps, and what it loses."""

from cplsh_tf.data.retiring import amend_retired
from cplsh_tf.errors import ModelFolderError
from cplsh_tf.inputs import positions
from cplsh_tf.notes import Doubt
from cplsh_tf.plurals import counted
from cplsh_tf.store.event_log import iso
from cplsh_tf.store.folder import ModelFolder
from cplsh_tf.store.stored import Stored, stored_if_whole


def version_before(folder: ModelFolder, served_run: str | None) -> int:
    """Passes over those that were rolled back before. A rollback that still owes its export is not taken further."""
    current = int(folder.version().name)
    abandoned = (stored_if_whole(path) for path in folder.all() if int(path.name) > current)
    if any(stored and stored.manifest.runs[-1] == served_run for stored in abandoned):
        return current
    standing = [int(path.name) for path in folder.all() if not folder.is_rolled_back(path)]
    if not (earlier := [number for number in standing if number < current]):
        raise ModelFolderError(f"{folder.path} has no version to go back to from version {current}; see --to")
    return earlier[-1]


def keep_retired(leaving: Stored | None, chosen: Stored) -> list[str]:
    """A recalled product must not come back because a model was bad."""
    try:
        ids = leaving.ids.filter(leaving.retired) if leaving else None
    except ModelFolderError:
        ids = None
    if ids is None:
        return [Doubt("the version that was left is damaged, so retire again whatever it had retired")]
    rows, retired = positions(ids, chosen.ids), chosen.retired.copy()
    since = int((~retired[rows[rows >= 0]]).sum())
    retired[rows[rows >= 0]] = True
    amend_retired(chosen, retired)
    return [f"{counted(since, 'item')} retired since then stayed retired; --restore undoes that"] if since else []


def rollback_notes(leaving: Stored | None, chosen: Stored) -> list[str]:
    """Says what must be sent again."""
    notes, last_time = [f"version {chosen.path.name} is current"], chosen.time_range[1]
    if leaving and leaving.format > 1 and leaving.manifest.space == chosen.manifest.space:
        undone = [receipt for receipt in leaving.manifest.receipts if receipt not in chosen.manifest.receipts]
        if times := [time for receipt in undone for time in receipt.get("times") or ()]:
            notes.append(Doubt(f"send the events from {iso(min(times))} to {iso(max(times))} again"))
        if undone:
            notes.append(Doubt(f"send again whatever else came with the {counted(len(undone), 'undone update')}"))
        return notes
    lost = f"the events after {last_time}, and all else" if last_time else "all"
    return [*notes, Doubt(f"send again {lost} that has come since this version was made")]
