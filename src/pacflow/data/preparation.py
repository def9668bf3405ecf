"""From listed files to a snapshot, with an account of all that was odd about them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from pacflow.config.settings import Settings
from pacflow.data.holdout import set_aside
from pacflow.data.inputs import ADDED, Complain, DataReport
from pacflow.data.intensity import choose_range
from pacflow.data.ledger import Ledger
from pacflow.data.listing import Listed
from pacflow.data.overlap import conflicts, groups_among, related_images, shared_images
from pacflow.data.packing import Packed, pack
from pacflow.data.pseudo_labels import untaught
from pacflow.data.shards import Decoding
from pacflow.data.snapshot import ROLES, Entry, Role, Snapshot
from pacflow.data.splitting import draw_split
from pacflow.errors import refuse
from pacflow.progress import Progress, silent
from pacflow.store.path import StorePath


@dataclass
class DataSummary:
    counts: dict[str, int]
    overlap: dict[str, int]  # distinct images that two roles share, by "role/role"
    unreadable: dict[str, str]  # the cause, by URI
    notices: list[str]
    intensity_range: list[float]
    named_groups: dict[str, str]  # of the labelled target images


class Prepared(NamedTuple):
    snapshot: Snapshot
    summary: DataSummary
    decoded: int  # images that the store did not have


def prepare(
    store: StorePath,
    found: DataReport,
    settings: Settings,
    progress: Progress = silent,
    ledger: Ledger | None = None,
    complain: Complain = refuse,
    earlier_range: Sequence[float] = (),
) -> Prepared:
    """Only the data of a name, which has a `ledger`, have a holdout. Nothing that lasts is changed."""
    decoding, packs = _read(store, found, settings, earlier_range, progress)
    by_input: dict[str, list[Entry]] = {}
    for name, packed in packs.items():
        listed, role = found.inputs[name], cast(Role, "unlabeled" if name == "target" else name)
        if name != ADDED:
            _refuse_many_unreadable(name, packed.errors, len(listed), settings.data.max_unreadable_share, complain)
            by_input[name] = [
                Entry(role, packed.images[f.uri], f.label, f.uri) for f in listed if f.uri in packed.images
            ]
    unreadable = {uri: cause for packed in packs.values() for uri, cause in packed.errors.items()}
    if added := found.inputs.get(ADDED):
        by_input["labeled"] = _with_added(by_input, added, packs[ADDED], unreadable)

    notices = [*found.notices, *conflicts(by_input)]
    named = {
        packs[name].images[file.uri]: file.group
        for name, listed in found.inputs.items()
        for file in listed
        if file.group and file.uri in packs[name].images
    }
    groups = groups_among(store, decoding, by_input, named, ledger or Ledger(), settings.data.near_duplicates)
    target = by_input.pop("target", [])
    entries = [entry for listed in by_input.values() for entry in listed]
    entries = [each for each in entries if not (ledger and each.role == "unlabeled" and each.image in ledger.unusable)]
    drawn, said = draw_split(target, {entry.image for entry in entries}, groups, settings.data, settings.seed, complain)
    entries = set_aside(entries, drawn, ledger, groups, settings.data) if ledger else entries + drawn
    notices += said
    entries.sort(key=lambda entry: (ROLES.index(entry.role), entry.image, entry.label or "", entry.uri))
    snapshot = Snapshot(found.classes, entries)
    if not snapshot.of("unlabeled") and (target or by_input.get("unlabeled")):
        complain("No target image is left to be unlabelled. Add images, or lower --shots.")
    if lacking := set(untaught(snapshot)) - set(found.classes[: found.known]):
        complain(f"The class {min(lacking)!r} has no readable image with a label. Add one or remove the class.")
    counts = Counter(entry.role for entry in entries)
    overlap = shared_images(snapshot)
    notices += [f"Images in both {pair.replace('/', ' and ')}: {count:,}." for pair, count in overlap.items()]
    notices += related_images(snapshot, groups)
    if unreadable:
        uri, cause = next(iter(unreadable.items()))
        notices.append(f"Skipped as unreadable: {len(unreadable):,}, such as {uri} ({cause}).")
    own = {image: named[image] for image in snapshot.images("labeled", "holdout") if image in named}
    intensity_range = list(decoding.intensity_range or ())
    summary = DataSummary({role: counts[role] for role in ROLES}, overlap, unreadable, notices, intensity_range, own)
    return Prepared(snapshot, summary, sum(packed.decoded for packed in packs.values()))


def _read(
    store: StorePath, found: DataReport, settings: Settings, earlier_range: Sequence[float], progress: Progress
) -> tuple[Decoding, dict[str, Packed]]:
    """A second time if the images turn out to need another intensity range."""
    data = settings.data

    def read(decoding: Decoding) -> dict[str, Packed]:
        packs = {}
        for name, listed in found.inputs.items():
            location = " ".join(data.locations().get(name, [f"{settings.name}/{name} labels"]))
            packs[name] = pack(store, decoding, location, listed, "source" if name == "source" else "target", progress)
        return packs

    first = Decoding(settings.model.stored_size, data.intensity_range or list(earlier_range))
    packs = read(first)
    levels = {name: list(packed.levels.values()) for name, packed in packs.items()}
    target = [each for name in ("labeled", "unlabeled", "target", ADDED) for each in levels.get(name, [])]
    # Test images have a say only if no others have over 8 bits.
    target = target or [each for name in ("validation", "test") for each in levels.get(name, [])]
    final = Decoding(first.side, data.intensity_range or choose_range(target, levels.get("source", []), earlier_range))
    return final, packs if final == first else read(final)


def _with_added(
    by_input: dict[str, list[Entry]], added: list[Listed], copies: Packed, unreadable: dict[str, str]
) -> list[Entry]:
    """An added label follows its picture to wherever that is now, and else uses the store's copy."""
    uris = {image: uri for uri, image in copies.images.items()}
    uris |= {entry.image: entry.uri for entries in by_input.values() for entry in entries}
    for file in (file for file in added if file.sha256 in uris and file.uri in copies.errors):
        del unreadable[file.uri]
    images = {file.sha256 for file in added}
    return [
        *(entry for entry in by_input.get("labeled", []) if entry.image not in images),
        *(Entry("labeled", file.sha256, file.label, uris[file.sha256]) for file in added if file.sha256 in uris),
    ]


def _refuse_many_unreadable(name: str, errors: dict[str, str], total: int, share: float, complain: Complain) -> None:
    # One bad file among a handful of labelled ones is over any small share, yet no reason to stop.
    if len(errors) > max(1 if share else 0, share * total) or 0 < len(errors) == total:
        uri, cause = next(iter(errors.items()))
        complain(
            f"--{name}: {len(errors):,} of {total:,} images cannot be read, such as {uri} ({cause}). "
            "Replace them, or raise data.max_unreadable_share to go on without them."
        )
