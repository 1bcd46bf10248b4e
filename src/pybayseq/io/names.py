"""Match names that were written twice, by different people or programs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pybayseq.errors import InputError, listing

_ID_HEADING = re.compile(
    r"(ensembl|entrez|ncbi|hgnc)?(gene|feature|transcript|tx|target|tag|probe|peak|mirna|locus|otu"
    r"|sample|library|run|file)?s?(id|name|symbol|sequence)?s?"
)
_EXTENSIONS = re.compile(
    r"([._-]?(Aligned|ReadsPerGene)\.[\w.]+|[._-](sorted|markdup|dedup|counts?|htseq|featurecounts)"
    r"|\.(gz|bz2|zst|[bs]am|cram|txt|tsv|csv|tab|out|sf|genes|isoforms|results|h5|mtx|xlsx?))+$",
    re.I,
)
_SAME_IN_EVERY_SAMPLE = re.compile(
    r"|quant|abundance|counts?|outs|matrix|(filtered|raw)_(feature|gene)_bc_matri\w+", re.I
)
_MOST_WORDS = 40


def fold(text: str) -> str:
    """The text without differences of case, spacing or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def letters(text: str) -> str:
    """Only the letters and digits, in lower case: `Gene ID` and `gene_id` are one heading."""
    return "".join(_words(text))


def is_id_heading(text: str) -> bool:
    return len(key := letters(text)) > 1 and bool(_ID_HEADING.fullmatch(key))


def find_name(wanted: str, names: Sequence[str], absent: str) -> int:
    """The position of a name that the user typed. `absent` begins the message if there is none."""
    for key in str, fold, letters:
        if len(found := [i for i, x in enumerate(names) if key(x) == key(wanted)]) == 1:
            return found[0]
    raise InputError(f"{absent} {wanted!r}. It has {listing(filter(None, names), 20) or 'none'}.")


def refuse_near_misses(labels: Iterable[str], place: str) -> None:
    """Refuse labels that are probably one label typed in two ways."""
    seen: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if (other := seen.setdefault(fold(label).rstrip(".,;"), label)) != label:
            raise InputError(
                f"{place} has both {other!r} and {label!r}. Spell them alike or, if they are "
                "meant to differ, set exact_labels (--exact-labels)."
            )


def shared_length(items: Sequence[Sequence[str]]) -> int:
    """The length of the beginning that all the items share."""
    return len(list(takewhile(lambda x: len(set(x)) == 1, zip(*items, strict=False))))


def stem(path: str) -> str:
    """A file's sample: its name without extensions, or its folder's if every sample has it."""
    parts = [_EXTENSIONS.sub("", part) for part in re.split(r"[/\\]", path[-1000:])]
    named = [x for x in parts if not _SAME_IN_EVERY_SAMPLE.fullmatch(x) and x.strip(".")]
    return named[-1] if named else path


@dataclass(frozen=True)
class Match:
    positions: dict[str, int]
    """For each name that was found, its position among the targets."""
    rivals: dict[str, list[int]]
    """For each name that fits several targets equally well, their positions."""
    effort: int
    """0 if all are spelled alike, and more the looser the likeness."""


def match_names(names: Sequence[str], targets: Sequence[str], *, files: bool = False) -> Match:
    """Pair distinct names with targets, the closest likeness first and never by a guess.

    A name may be only part of its target if that is a file, or if no name was found whole.
    """
    positions: dict[str, int] = {}
    rivals: dict[str, list[int]] = {}
    effort = 0
    for step, pair in enumerate(_STEPS):
        left = [x for x in names if x and x not in positions and x not in rivals]
        if not left:
            break
        taken, loose = set(positions.values()), pair is _contained or pair is _suffixed
        free = {
            i: x
            for i, x in enumerate(targets)
            if i not in taken and not (loose and positions and not files and stem(x) == x)
        }
        for name, found in pair(left, free).items():
            effort = step
            if len(found) == 1:
                positions[name] = found[0]
            else:
                rivals[name] = found
    return Match(positions, rivals, effort)


Pairs = dict[str, list[int]]


def _by(key: Callable[[str], str]) -> Callable[[list[str], dict[int, str]], Pairs]:
    def pair(names: list[str], targets: dict[int, str]) -> Pairs:
        owners, found = defaultdict(list), defaultdict(list)
        for name in names:
            owners[key(name)].append(name)
        for i, target in targets.items():
            if len(owner := owners.get(key(target), [])) == 1:
                found[owner[0]].append(i)
        return found

    return pair


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def _as_in_r(name: str) -> str:
    """R's make.names puts X before a digit and a point for other punctuation; tools use _."""
    return re.sub(r"^x(?=[\d.])", "", re.sub(r"[\W_]", ".", name.strip().casefold()))


def _contained(names: list[str], targets: dict[int, str]) -> Pairs:
    """Each target goes to the longest name that is a run of its words, if that is no number."""
    owners, found = defaultdict(list), defaultdict(list)
    for name in names:
        if not letters(name).isdigit():
            owners[tuple(_words(name))].append(name)
    sizes = sorted({len(words) for words in owners} - {0}, reverse=True)
    for i, target in targets.items():
        words = tuple(_words(target)[-_MOST_WORDS:])
        for size in sizes:
            runs = {words[k : k + size] for k in range(len(words) - size + 1)}
            if fitting := [name for run in runs for name in owners.get(run, ())]:
                if len(fitting) == 1:
                    found[fitting[0]].append(i)
                break
    return found


def _suffixed(names: list[str], targets: dict[int, str]) -> Pairs:
    """Names that all end in something the targets lack, such as treated1fb for treated1."""
    shared = shared_length([x[::-1] for x in names]) if len(names) > 1 else 0
    for size in range(1, min(shared, _MOST_WORDS) + 1):
        if not names[0][-size].isdigit():
            found = _by(str)([x[:-size] for x in names], targets)
            if len(found) == len(names):
                return {x: found[x[:-size]] for x in names}
    return {}


_STEPS: list[Callable[[list[str], dict[int, str]], Pairs]] = [
    _by(str),
    _by(fold),
    _by(_as_in_r),
    _by(lambda x: fold(stem(x))),
    _contained,
    _suffixed,
]
