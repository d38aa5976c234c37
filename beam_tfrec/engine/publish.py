"""The last step of a run: judge it, write its side files, and commit it or say why not."""

from collections import defaultdict
from collections.abc import Iterable

from beam_tfrec import folder, storage
from beam_tfrec.engine import commit, finding_list
from beam_tfrec.engine.existing import Piece
from beam_tfrec.engine.plan import Plan
from beam_tfrec.engine.shards import Shard, copy_pieces
from beam_tfrec.engine.summary import objection, summarise
from beam_tfrec.errors import DatasetError, OutputError
from beam_tfrec.folder import Manifest
from beam_tfrec.options import Options
from beam_tfrec.report.page import render_report
from beam_tfrec.report.side_files import as_json, side_files
from beam_tfrec.report.tally import Tally
from beam_tfrec.threads import map_ahead


def write_last_run(summary: Manifest, tally: Tally, shares: Iterable[str], output: str) -> None:
    """The findings of a run that publishes nothing, beside any dataset that is there."""
    with storage.create(f"{output}/{folder.LAST_RUN}/{folder.ISSUES}") as file:
        finding_list.merge_shares(shares, file)
    storage.write(f"{output}/{folder.LAST_RUN}/{folder.REPORT}", render_report(summary, tally))
    storage.write(f"{output}/{folder.LAST_SUMMARY}", as_json(summary))


def _name_shards(shards: Iterable[Shard], manifest: Manifest, options: Options) -> dict[str, str]:
    """Enter the shards in the manifest. Returns where each file is now, by its final name."""
    output, files, by_split = options.folder, {}, defaultdict(list)
    for shard in sorted(shards):
        by_split[shard.split].append(shard)
    for split, members in by_split.items():
        for number, shard in enumerate(members):
            stem = folder.shard_stem(split, number, len(members))
            name = stem + (".tfrecord.gz" if options.compression == "gzip" else ".tfrecord")
            files[name] = shard.path
            if shard.path != f"{output}/{name}" and folder.STAGING not in shard.path:
                # Published under another number, and the old dataset stays whole until the commit.
                files[name] = copy_pieces([Piece(shard.path, 0, shard.size)], output)[0]
            index = shard.index_path and f"{folder.INDEX}/{stem}.idx"
            if index and shard.index_path:
                files[index] = shard.index_path
            manifest["splits"][split]["shards"].append(
                {
                    "file": name,
                    "examples": shard.examples,
                    "bytes": shard.size,
                    "crc32c": shard.crc32c,
                    "index": index,
                    "parts": shard.parts,
                }
            )
    return files


def _stage_side_files(
    manifest: Manifest, tally: Tally, shares: list[str], output: str
) -> dict[str, str]:
    contents = dict(side_files(manifest)) | {folder.REPORT: render_report(manifest, tally)}
    manifest["side_files"] = sorted([*contents, folder.ISSUES])
    contents[folder.MANIFEST] = as_json(manifest)
    files = {name: commit.staging_path(output) for name in (*contents, folder.ISSUES)}
    threads = storage.backend(output).in_flight
    list(map_ahead(lambda name: storage.write(files[name], contents[name]), contents, threads))
    with storage.create(files[folder.ISSUES]) as file:
        finding_list.merge_shares(shares, file)
    return files


def _already_published(plan: Plan, output: str) -> Manifest | None:
    """This run's dataset, if it was there before, or an earlier attempt committed it."""
    changed = commit.finish_interrupted(output) != plan.existing.journal
    manifest = folder.read_manifest(output) if changed or plan.existing.up_to_date else None
    if manifest and manifest["fingerprint"] == plan.fingerprint:
        return manifest
    if changed or plan.existing.up_to_date:
        raise OutputError(commit.OVERTAKEN.format(output))
    return None


def publish(
    plan: Plan, tally: Tally, shards: list[Shard], shares: list[str], options: Options
) -> Manifest:
    """Returns the manifest, or raises a DatasetError. It is safe to repeat."""
    output = options.folder
    if not (options.check_only or plan.failure) and (manifest := _already_published(plan, output)):
        if reason := objection(manifest, options):
            raise DatasetError(f"{output} is up to date, but: {reason}")
        return manifest

    manifest = summarise(plan, tally, options)
    counts = manifest["samples"]
    if not plan.failure and 2 * counts["found"] != sum(counts.values()):
        raise RuntimeError(f"The runner lost or repeated samples: {counts}")
    failure = plan.failure or objection(manifest, options)
    if failure and (first := next(iter(manifest["findings"].values()), None)):
        if first["action"] == "rejected":
            failure += f"\nAmong the rejected is {first['source']}: {first['message']}"
    if failure or options.check_only:
        write_last_run(manifest | {"failure": failure}, tally, shares, output)
        if failure:
            raise DatasetError(failure)
        return manifest

    files = _name_shards(shards, manifest, options)
    files |= _stage_side_files(manifest, tally, shares, output)
    receipts = [part for shard in shards for part in shard.parts]
    try:
        commit.commit(output, plan.existing.journal, files, plan.existing.owned, receipts)
    except OutputError:
        if not _already_published(plan, output):  # by a twin of this attempt
            raise
    return manifest
