"""What a run folder keeps of a failure beyond its record: the numbers for a plot, and three pictures."""

import os
from pathlib import Path

import msgspec
import xxhash

from vidcheck.system.encoding import from_json, to_json
from vidcheck.system.files import write_atomically

PICTURE_KINDS = ("expected", "returned", "difference")


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    frames: int
    # Index and PSNR, None where identical. A long video gives the worst of each stretch.
    in_order: list[tuple[int, float | None]]
    keyframes: list[int]
    probes: list[int]  # where each starts
    wrong_probes: list[tuple[int, int | None]]  # the index asked for, and the frame returned
    pictured: tuple[str, int] | None = None  # stage and index
    returned_index: int | None = None  # the frame that the returned picture is, if it is one
    failures: list[tuple[int, str, str]] = []  # index, how and stage, of each hang, crash or error
    # Where a seek gave the same wrong picture as the read in order. Earlier releases did not store it.
    wrong_as_in_order: list[int] | None = None


def write_evidence(run_dir: str, name: str, loader_id: str, evidence: Evidence, jpegs: list[bytes]) -> str:
    """Store a failure's evidence, and return its path relative to the run folder, for the record."""
    key = xxhash.xxh3_128_hexdigest(os.fsencode(f"{name}\0{loader_id}"))
    relative = f"evidence/{key[:2]}/{key[2:]}.json"
    path = Path(run_dir, relative)
    for kind, jpeg in zip(PICTURE_KINDS, jpegs, strict=False):
        write_atomically(path.with_suffix(f".{kind}.jpg"), jpeg)
    write_atomically(path, to_json(evidence))
    return relative


def read_evidence(run_dir: Path, relative: str) -> tuple[Evidence, list[bytes]] | None:
    """Return stored evidence and its pictures, or None if it is gone or lies outside the run folder."""
    path = (run_dir / relative).resolve()
    if not path.is_relative_to(run_dir.resolve()):
        return None
    try:
        evidence = from_json(path.read_bytes(), Evidence)
        kinds = PICTURE_KINDS if evidence.pictured else ()
        return evidence, [path.with_suffix(f".{kind}.jpg").read_bytes() for kind in kinds]
    except (OSError, ValueError):
        return None
