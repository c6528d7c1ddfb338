"""Mend one video: try each plan until one is proved. Runs in a worker."""

import contextlib

from vidcheck.checks.traits.conforming import Recipe
from vidcheck.checks.traits.detection import find_traits
from vidcheck.checks.traits.encoding import encoded_size
from vidcheck.checks.traits.fix_plans import why_size_stays
from vidcheck.checks.traits.planner import BRIEF_LEAD_SECONDS, FixPlan
from vidcheck.checks.traits.rates import choose_repeats
from vidcheck.checks.traits.timing import Timeline
from vidcheck.checks.video.fix_planner import FixTarget, plans_for
from vidcheck.checks.video.times import frame_seconds
from vidcheck.commands.fix import losses, proof
from vidcheck.commands.fix.conformed import conformed_feed
from vidcheck.commands.fix.differences import sound_lead_seconds
from vidcheck.commands.fix.fidelity import Fidelity, prove_fidelity
from vidcheck.commands.fix.likeness import (
    UnlikeError,
    raw_frames,
)
from vidcheck.commands.fix.outputs import OutputPlace
from vidcheck.commands.fix.tasks import SOURCE_CHANGED, FixTask
from vidcheck.commands.fix.times import why_rate_is_false
from vidcheck.curation.cures import frames_gone
from vidcheck.errors import BadFileError, CannotCheckError, NoPlanError, OverLimitError
from vidcheck.loaders.context import CheckContext
from vidcheck.media.opening import regular_file
from vidcheck.media.reference import ReferenceFacts, Video
from vidcheck.media.scan import scan_video
from vidcheck.media.steadiness import note_unsteady_picture
from vidcheck.media.stock import Stock, take_stock
from vidcheck.results.aspects import Aspect
from vidcheck.results.assessment import has_lost_data, needs_true_rate
from vidcheck.results.records import Record, is_depth_format
from vidcheck.results.repairs import (
    Kept,
    Repair,
    RepairOutcome,
)
from vidcheck.sources.storage.stored_files import StorageError
from vidcheck.system.ffmpeg import FfmpegError, run_ffmpeg
from vidcheck.system.wording import count_of

# About a twentieth of what one core encodes, so that only a stuck ffmpeg meets its deadline.
_SLOWEST_PIXELS_PER_SECOND = 500_000
_NEEDS_KEEP = (
    "its labels count frames, its sound or subtitles go by time, and no cure keeps both; "
    "choose with --keep times or --keep indices"
)


def mend(context: CheckContext, task: FixTask) -> Repair:
    """Return what became of one video. Raises CannotCheckError if the destination cannot be written."""
    if _is_taken_as_unchanged(task):
        earlier = OutputPlace(context, task).earlier_repair()
        if earlier:
            return earlier
    with contextlib.ExitStack() as stack:
        try:
            source = stack.enter_context(context.made_local(task.item))
        except (BadFileError, OverLimitError, OSError) as error:
            return Repair(path=task.record.path, outcome="skipped", reason=f"it cannot be fetched: {error}")
        mender = _Mender(_proving_context(context, task), source, task)
        try:
            return mender.mend()
        except (BadFileError, NoPlanError) as error:
            return mender.without_output("failed", str(error))
        except proof.UnprovableError as error:
            return mender.without_output("unproved", f"no fix can be proved on this machine: {error}")
        except OSError as error:
            raise CannotCheckError(
                f"{task.item.key} could not be mended into {task.dest_dir}: {error}. "
                "What was finished is kept; run again to go on"
            ) from None
        finally:
            mender.place.clear_partials()


def _proving_context(context: CheckContext, task: FixTask) -> CheckContext:
    """Return the context for the proof. `--uniform` is for `fn.readers.video`, which reads no depth map."""
    if recipe := task.request.options.recipe:
        return proof.for_recipe(context, recipe)
    is_depth = task.record.video is not None and is_depth_format(task.record.video.pixel_format)
    return proof.with_legacy_reader(context) if task.request.options.codec and not is_depth else context


def _is_taken_as_unchanged(task: FixTask) -> bool:
    """Return whether the source need not be fetched to know it. A storage that fails undoes no repair."""
    try:
        return bool(task.item.is_unchanged_since(task.record))
    except OSError as error:
        return isinstance(error, StorageError)


class _Mender:
    _video: Video
    _stock: Stock
    _reference: ReferenceFacts
    _keep: Kept

    def __init__(self, context: CheckContext, source: str, task: FixTask) -> None:
        self._context, self._source, self._task = context, source, task
        self._record, self._request = task.record, task.request
        self.place = OutputPlace(context, task)
        self._partial = self.place.partial
        self._failed: tuple[Record, FixPlan] | None = None
        self._was_a_copy_read = False  # rightly, by all the loaders

    def mend(self) -> Repair:
        if not self._source_is_unchanged():
            return self.without_output("skipped", SOURCE_CHANGED)
        earlier = self.place.earlier_repair()
        if earlier:
            return earlier
        if refusal := self.place.why_occupied():
            return self.without_output("skipped", refusal)

        beat, settings = self._context.beat, self._context.settings
        self._video = video = Video(self._source, scan_video(self._source, beat), beat)
        self._reference = video.decode().to_the_end()
        note_unsteady_picture(video, self._reference)
        timeline = Timeline(video.scan)
        # A run that only scanned has not seen all of the damage.
        findings = [*self._record.findings, *find_traits(timeline, self._reference, settings)]
        is_salvage = has_lost_data(findings)
        if not self._reference.frames or (is_salvage and not self._request.salvage):
            return frames_gone(
                self._record.path,
                findings,
                can_salvage=self._reference.frames > 0 and not self._request.options.recipe,
            )
        context, self._stock = self._context, take_stock(video)
        self._keep = self._task.keep_for(context.loaders, self._stock.refers_to_time)
        target = FixTarget(
            context.loaders, context.forecasts, settings.device, self._request.options, self._keep
        )
        plans = plans_for(target, timeline, self._stock, findings, self._reference)
        if recipe := self._request.options.recipe:
            self._require_fit_to_encode(recipe)
        if is_salvage:
            plans = [plan for plan in plans if plan.is_fed]
        if not plans:
            return self.without_output(
                "failed", self._why_times_cost_too_much(timeline) or self._why_no_codec()
            )
        return self._try_in_turn(plans, timeline, is_salvage)

    def _require_fit_to_encode(self, recipe: Recipe) -> None:
        """Raise NoPlanError if a new encode would hide damaged sound, or part a video from its sidecars."""
        lead_seconds = sound_lead_seconds(self._stock)
        if self._task.reliance.has_timed_sidecar and lead_seconds > BRIEF_LEAD_SECONDS:
            raise NoPlanError(
                f"its first frame would move from {lead_seconds:.2f} s to 0, "
                "out of step with the sound or subtitles beside it"
            )
        if recipe.keeps_sound:
            proof.require_whole_sound(self._video)

    def _try_in_turn(self, plans: list[FixPlan], timeline: Timeline, is_salvage: bool) -> Repair:
        """Keep the first copy that is proved and loses only what it may, or say what is in the way."""
        reason, refusal = "", None
        needed: list[frozenset[Aspect]] = []  # the losses of each proved copy that were not allowed
        keeps_both = self._task.must_keep_both(self._stock.refers_to_time) and not is_salvage
        for plan in plans:
            if any(losses <= plan.costs for losses in needed):
                continue
            if keeps_both and plan.repeats and not plan.repeats.keeps_indices:
                refusal = refusal or _NEEDS_KEEP
                continue
            try:
                fidelity = self._apply_and_prove(plan, is_salvage)
            except (FfmpegError, UnlikeError, BadFileError) as error:
                if not plan.costs or not reason:  # a plan of last resort says less about the video
                    reason = str(error)
                continue
            except proof.UnprovableError:
                if not plan.lossless:  # a remux keeps a codec that a loader here may lack
                    raise
                continue
            losses = plan.costs.intersection(fidelity.changes) - self._request.allowed_losses
            if not losses:
                return self._keep_output(plan, timeline, fidelity, is_salvage)
            needed.append(losses)
            refusal = refusal or self._ask_to_allow(losses, fidelity, reason)
        if self._request.options.crf is not None and self._was_a_copy_read:
            reason += ". A lower --crf, or none, may give a copy that can be proved"
        known_reason = refusal or self._why_times_cost_too_much(timeline) or self._blame_loader()
        return self.without_output("failed", known_reason or f"no cure was proved; in the last, {reason}")

    def _ask_to_allow(self, losses: frozenset[Aspect], fidelity: Fidelity, failure: str) -> str:
        lost = " and ".join(fidelity.changes[aspect] for aspect in sorted(losses))
        names = ",".join(sorted(losses | self._request.allowed_losses))
        otherwise = f" With a copy that keeps more, {failure}" if failure else ""
        return f"it can be mended, but only by losing {lost}; --allow-loss {names} accepts that.{otherwise}"

    def _why_no_codec(self) -> str:
        reason = why_size_stays(*encoded_size(self._video.scan), self._request.options.codec)
        return reason or "ffmpeg lacks the encoders in which NVDEC takes this size"

    def _why_times_cost_too_much(self, timeline: Timeline) -> str | None:
        if self._keep != "times" or self._request.options.recipe:
            return None
        repeats = choose_repeats(timeline, frame_seconds(timeline, self._reference))
        if repeats is None or not repeats.is_excessive:
            return None
        longest = max(repeats.counts)
        return (
            f"keeping its times would turn {len(repeats.counts):,} frames into {repeats.frames:,}, "
            f"as frame {repeats.counts.index(longest)} lasts {float(longest / repeats.rate):,.0f} s. "
            "Cut the video there, or use --keep indices"
        )

    def without_output(self, outcome: RepairOutcome, reason: str) -> Repair:
        return Repair(path=self._record.path, outcome=outcome, reason=reason)

    def _source_is_unchanged(self) -> bool:
        try:
            regular_file(self._source)
        except BadFileError:
            return False
        return self._context.digest_of(self._source) == self._record.file.digest

    def _deadline_seconds(self, plan: FixPlan) -> float:
        video = self._video
        width, height = video.scan.sizes[0]
        if plan.conforming:
            width, height = map(max, (width, height), plan.conforming.geometry.scaled)
        frames = max(len(video.scan.packets), plan.repeats.frames if plan.repeats else 0)
        work_seconds = frames * width * height / _SLOWEST_PIXELS_PER_SECOND
        audio_seconds = float(video.scan.container_duration_seconds or 0) * len(video.scan.audio)
        return self._context.settings.timeout_seconds + work_seconds + min(audio_seconds, 3600)

    def _apply_and_prove(self, plan: FixPlan, is_salvage: bool) -> Fidelity:
        """Run a plan and check its output. Raises FfmpegError, UnlikeError or BadFileError."""
        video, partial = self._video, str(self._partial)
        self.place.clear_partials()
        self._partial.parent.mkdir(parents=True)
        command = list(plan.command(video.path, partial))
        if "-f" not in plan.after_input:  # the name may end in anything
            command[-1:-1] = ["-f", "mp4"]
        feed = conformed_feed if plan.conforming else raw_frames
        run_ffmpeg(
            command,
            self._deadline_seconds(plan),
            lambda: video.beat("ffmpeg", None),
            feed(video, plan.repeats.counts if plan.repeats else None) if plan.is_fed else None,
        )
        scan = scan_video(partial, video.beat)
        checked = proof.check_output(self._context, partial, self._record.samplings)
        if plan.repeats and checked.frames != plan.repeats.frames:
            raise UnlikeError(
                f"it has {checked.frames} frames, and the original's times need {plan.repeats.frames}"
            )
        if not plan.repeats and checked.frames != self._reference.frames:
            raise UnlikeError(f"it has {checked.frames} frames and the original {self._reference.frames}")
        if failures := proof.select_failures(checked, is_strict=bool(plan.conforming)):
            self._failed = self._failed if plan.lossless or plan.is_exact or plan.costs else (checked, plan)
            raise UnlikeError(proof.describe_failure(failures[0]))
        self._was_a_copy_read = True
        output = Video(partial, scan, video.beat)
        must_be_true = plan.repeats is not None or needs_true_rate(self._record.findings)
        if must_be_true and (fault := why_rate_is_false(output, may_start_late=plan.keeps_lead)):
            raise UnlikeError(fault)
        fidelity = prove_fidelity(video, self._stock, self._reference, output, plan, is_salvage)
        if fidelity.timing.drifts and (self._keep == "times" or self._context.settings.requires_sound):
            drift_seconds = fidelity.timing.drift_seconds
            raise UnlikeError(f"frames or sound are up to {drift_seconds:.3f} s from the original's times")
        return fidelity

    def _blame_loader(self) -> str | None:
        if self._failed is None or self._was_a_copy_read or is_depth_format(self._video.scan.pixel_format):
            return None
        try:
            own = proof.find_loader_faults(
                self._context, *self._failed, str(self._partial), self._deadline_seconds(self._failed[1])
            )
        except FfmpegError:
            return None
        if not own:
            return None
        verdict = "the failure is the loader's own, as a clean encode of this size and length shows it too"
        return f"{verdict}: {proof.describe_failure(own[0])}"

    def _keep_output(self, plan: FixPlan, timeline: Timeline, fidelity: Fidelity, is_salvage: bool) -> Repair:
        if not self._source_is_unchanged():
            return self.without_output("skipped", SOURCE_CHANGED)
        if refusal := self.place.why_occupied():
            return self.without_output("skipped", refusal)
        reference, (psnr_db, timing, fps, changes) = self._reference, fidelity
        lost = losses.lost_frames(timeline, reference) if is_salvage else ()
        if is_salvage:
            kept = count_of(reference.frames, "readable frame")
            reason = f"not a repair: {kept} kept; {losses.describe_loss(lost, reference)}"
        elif plan.lossless:
            reason = "remuxed, every frame identical"
        elif psnr_db:
            reason = f"re-encoded, worst frame {psnr_db} dB"
        else:
            reason = "re-encoded, every frame identical"
        if timing.reindexes and not is_salvage:
            reason += "; each time shows the picture that it showed"
        if plan.pads_sound:
            reason += "; the sound is padded, and its samples are in step"
        has_table = timing.drifts or timing.reindexes
        repair = Repair(
            path=self._record.path,
            outcome="salvaged" if is_salvage else "fixed",
            output=self._task.output_name,
            fixed=not is_salvage,
            lossless=plan.lossless,
            reason=reason,
            codec=plan.codec,
            min_psnr_db=psnr_db,
            not_kept=tuple(fidelity.losses()),
            changed=tuple(changes),
            lost_frames=lost,
            timestamps=f"{self._task.output_name}.timestamps.csv" if has_table else None,
            drift_seconds=round(timing.drift_seconds, 6) if timing.drifts else None,
            retimed=timing.drifts,
            reindexed=timing.reindexes,
            fps=fps,
            frames=len(timing.old_indices),
            old_start_seconds=round(timing.old_seconds[0], 6) if timing.start_moves else None,
            source_bytes=self._record.file.bytes,
            output_bytes=self._partial.stat().st_size,
        )
        costs = tuple(sorted(plan.costs.intersection(changes)))
        return self.place.publish(repair, timing.table(), self._stock, costs)
