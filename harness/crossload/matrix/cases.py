"""Find cases by reading their source: importing it would import the library under test."""

import ast
import contextlib
import fnmatch
import functools
import inspect
import os
import re
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import InvalidRequirement

from crossload.errors import BadInput, suggest
from crossload.matrix.case_classes import CaseFile, Lineage, Setting
from crossload.matrix.environment import NAME, NAME_RULE, alternatives
from crossload.portable.case import Case, variant_name
from crossload.portable.estimators.case import EstimatorCase
from crossload.portable.protocol import FileCase, WarmUp
from crossload.portable.registry import reference_to
from crossload.storage import digest, display, file_digest, text_digest

_LOADER_PREFIX = "load_with_"
_SUITES = ("models", "damaged")
_SHAPE = 'Write it as in variants = {"small": {"size": 2}, "large": {"size": 9}}.'


@dataclass(frozen=True, eq=False)
class CaseSource:
    name: str
    file: Path
    line: int
    class_name: str
    requires: tuple[str, ...]
    #: Its fallbacks: the names of its `load_with_NAME` methods.
    loaders: tuple[str, ...]
    warm_up: WarmUp
    #: Of the case's file less the other cases in it, and of the folder's data files.
    digest: str
    modified_ns: int
    #: For a user's file, whose case is a plugin's.
    user_file: FileCase | None = None
    #: None where neither its class nor a base in the folder sets one.
    suite: str | None = None
    #: Whether a base is outside the folder, so that only a worker can tell all that it inherits.
    has_unread_base: bool = False
    #: Its key in the class's `variants`, and the attributes that this entry sets.
    variant: str | None = None
    settings: dict[str, object] = field(default_factory=dict)
    #: The files of other cases that it imports, and of its adapters.
    builds_on: tuple[Path, ...] = ()
    #: False if its code may read things of which the cache would not know.
    is_cacheable: bool = True
    #: The modules of its `discover`. It stands for their estimators, until it has a `variant`.
    discover: tuple[str, ...] = ()
    #: Applied to all that a library says, before it is judged, cached or shown.
    redact: Callable[[str], str] = str

    def for_estimator(self, variant: str) -> "CaseSource":
        name = variant_name(self.name, variant)
        return replace(self, name=name, variant=variant, digest=digest(self.digest, variant))

    @cached_property
    def definition(self) -> str:
        """Changes with all code that decides what the case describes."""
        return digest(self.digest, [_text_of(path) for path in self.builds_on])

    @property
    def where(self) -> str:
        return f"{display(self.file)}:{self.line}"


def _text_of(path: Path) -> str:
    return text_digest(" ".join(path.read_text("utf-8", "replace").splitlines()))


def find_cases(folder: Path) -> list[CaseSource]:
    files: dict[str, CaseFile] = {}
    files.update({path.stem: CaseFile(path, files) for path in sorted(folder.glob("[!.]*.py"))})
    lineages = [Lineage(file, node) for file in files.values() for node in file.classes]
    if not (found := [lineage for lineage in lineages if lineage.is_case()]):
        raise BadInput(
            f"{display(folder)}: has no case.",
            "Add a .py file there with a class that derives from crossload.Case and has a `name`.",
        )
    # Files with cases are left out, so that an edit to one case leaves the others cached.
    case_files = {lineage.file.path for lineage in found}
    others = [path for path in data_files(folder) if path not in case_files]
    data = digest([(path.relative_to(folder).as_posix(), file_digest(path)) for path in others])
    helpers = [path.read_text("utf-8", "replace") for path in others if path.suffix == ".py"]
    cases: dict[str, CaseSource] = {}
    for lineage in found:
        file = lineage.file
        source = file.text_for(lineage.node, [other.node for other in found if other.file is file])
        imported = "\n".join(other.text for other in file.imported_files)
        rests_on = data, read_as_text(source, case_files), read_as_text(imported, case_files)
        is_cacheable = not any(map(reaches_outside, (source, imported, *helpers)))
        for case in _cases(lineage, source, rests_on, is_cacheable):
            if (twin := cases.setdefault(case.name.lower(), case)) is not case:
                raise BadInput(
                    f"{case.where}: the case name {case.name!r} is taken by {twin.where}.",
                    "Rename one of them.",
                )
    return _with_shared_warm_ups(sorted(cases.values(), key=lambda case: case.name), files)


def _cases(
    lineage: Lineage, source: str, rests_on: tuple[object, ...], is_cacheable: bool
) -> Iterator[CaseSource]:
    """One for each of its `variants`. `rests_on` is what they depend on besides their source."""
    file, node = lineage.file, lineage.node
    adapter = next((base for base in lineage.adapters if base is not Case), Case)
    discover = _modules(given) if (given := lineage.setting("discover")) else ()
    if discover and lineage.setting("variants"):
        raise file.error(
            node, f"{node.name} has both `discover` and `variants`", "Give settings in `arguments`."
        )
    adapter = EstimatorCase if discover else adapter
    loaders, owner = _loaders(lineage, adapter), warm_up_owner(adapter)
    bases = [base for each in lineage.adapters for base in each.__mro__ if base is not Case]
    builds_on = [other.path for other in file.imported_files]
    builds_on += [Path(inspect.getfile(base)) for base in bases if issubclass(base, Case)]
    inherited = {key: s for key in ("name", "requires", "suite") if (s := lineage.setting(key))}
    variants: dict[str | None, dict[str, Setting]] = {}
    if given := lineage.setting("variants"):  # an empty one takes back those of a base
        variants.update(_variants(given, lineage))
        source = _without(given.followed(), source) if variants else source
    shared = digest(source, *rests_on)
    for variant, own in (variants or {None: {}}).items():
        settings = {**inherited, **own}
        name = settings["name"].literal() if lineage.has_name or not discover else discover[0]
        if isinstance(name, str) and variant is not None:
            name = variant_name(name, variant)
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            raise file.error(node, f"{name!r} cannot be the name of a case", NAME_RULE)
        requires = _requires(settings["requires"]) if "requires" in settings else adapter.requires
        packages = {option.name for r in requires for option in alternatives(r)} - {"python"}
        written = {key: ast.unparse(value.node) for key, value in own.items()}
        yield CaseSource(
            name,
            file.path,
            node.lineno,
            node.name,
            tuple(requires),
            tuple(loader for loader in loaders if _LOADER_PREFIX + loader not in own),
            WarmUp(owner, tuple(sorted(packages)), discover=discover),
            shared if variant is None else digest(shared, variant, written),
            file.modified_ns,
            suite=_suite(settings["suite"]) if "suite" in settings else None,
            has_unread_base=lineage.has_unread_base,
            variant=variant,
            settings={key: value.literal() for key, value in own.items()},
            builds_on=tuple(dict.fromkeys(builds_on)),
            is_cacheable=is_cacheable,
            discover=discover,
        )


def _modules(setting: Setting) -> tuple[str, ...]:
    given = setting.literal()
    names = tuple(given) if isinstance(given, list | tuple) else (given,)
    if not all(isinstance(name, str) and re.fullmatch(r"\w+(\.\w+)*", name) for name in names):
        raise setting.error(
            f"discover = {given!r} is not the name of a module",
            'Write it as in discover = "mylib".',
        )
    return names


def _suite(setting: Setting) -> str:
    suite = setting.literal()
    if not (isinstance(suite, str) and suite in _SUITES):
        raise setting.error(f"suite = {suite!r} is not a suite", suggest(str(suite), _SUITES))
    return suite


def _requires(setting: Setting) -> tuple[str, ...]:
    requires = setting.literal()
    if isinstance(requires, list | tuple):
        with contextlib.suppress(InvalidRequirement):
            if all(isinstance(item, str) and alternatives(item) for item in requires):
                return tuple(requires)
    raise setting.error(
        f"requires = {requires!r} is not a list of requirements",
        'Write it as in requires = ["mylib>=1.2"].',
    )


def _loaders(lineage: Lineage, adapter: type[Case]) -> list[str]:
    """`load_with_NAME = None` takes back one that a base offers."""
    offered = {name: getattr(adapter, name) is not None for name in dir(adapter)}
    for statement in (item for _, node in reversed(lineage.classes) for item in node.body):
        if isinstance(statement, ast.FunctionDef):
            offered[statement.name] = True
        elif isinstance(statement, ast.Assign):
            for target in statement.targets:
                offered[getattr(target, "id", "")] = not _is_none(statement.value)
    names = [name for name in sorted(offered) if name.startswith(_LOADER_PREFIX) and offered[name]]
    return [name.removeprefix(_LOADER_PREFIX) for name in names]


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def warm_up_owner(adapter: type[Case]) -> str:
    """The class that defines its `warm_up`. Cases with the same one share a worker."""
    return reference_to(next(base for base in adapter.__mro__ if "warm_up" in vars(base)))


def _with_shared_warm_ups(cases: list[CaseSource], files: dict[str, CaseFile]) -> list[CaseSource]:
    """Each gets the third-party modules that its cases import, themselves or through siblings."""
    modules: dict[WarmUp, set[str]] = {}
    known = {*sys.stdlib_module_names, "crossload"}
    for warm_up, file in {(case.warm_up, files[case.file.stem]) for case in cases}:
        imported = {name for each in (file, *file.imported_files) for name in each.modules}
        modules.setdefault(warm_up, set()).update(
            name for name in imported if name.partition(".")[0] not in known
        )
    paths = tuple(str(file.path) for file in files.values())
    shared = {w: replace(w, modules=tuple(sorted(m)), files=paths) for w, m in modules.items()}
    return [replace(case, warm_up=shared[case.warm_up]) for case in cases]


def _variants(given: Setting, lineage: Lineage) -> list[tuple[str, dict[str, Setting]]]:
    given.literal()
    given = given.followed()
    variants = [(key, _items(entry)) for key, entry in _items(given).items()]
    # A misspelt attribute would leave the class's own value, and test one model many times.
    bases = [base for adapter in lineage.adapters for base in adapter.__mro__]
    known = {name for b in bases for name in (*vars(b), *getattr(b, "__annotations__", ()))}
    files = [lineage.file, *lineage.file.folder.values()]
    words = (word for file in files for word in _words(file.tree, besides=given.node))
    for name, value in (item for _, entry in variants for item in entry.items()):
        if name in ("name", "variant", "variants"):
            raise value.error(
                f"a variant cannot set `{name}`", "Its name is the case's and its key."
            )
        if name.startswith(_LOADER_PREFIX) and not _is_none(value.node):
            raise value.error(f"a variant cannot define `{name}`", "Set it to None to drop it.")
        while name not in known and not lineage.has_unread_base:  # read no further than needed
            if (word := next(words, None)) is None:
                raise value.error(
                    f"a variant sets `{name}`, which nothing uses",
                    suggest(name, sorted(word for word in known if word[0] != "_")),
                )
            known.add(word)
    return variants


def _items(setting: Setting) -> dict[str, Setting]:
    file, node = setting
    if not isinstance(node, ast.Dict):
        raise setting.error(f"`{ast.unparse(node)}` in `variants` is not a dict", _SHAPE)
    items: dict[str, Setting] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if not (isinstance(key, ast.Constant) and isinstance(key.value, str)):
            raise file.error(value, "a key in `variants` is not a string", _SHAPE)
        if key.value in items:
            raise file.error(
                key, f"`variants` has {key.value!r} twice, so one is lost", "Rename one of them."
            )
        items[key.value] = Setting(file, value)
    return items


def _words(node: ast.AST, besides: ast.AST) -> Iterator[str]:
    """Names, attributes, methods, and strings too, since `getattr` takes those."""
    found = (getattr(node, field, None) for field in ("id", "attr", "name", "value"))
    yield from (word for word in found if isinstance(word, str) and word.isidentifier())
    for child in ast.iter_child_nodes(node):
        if child is not besides:
            yield from _words(child, besides)


def _without(variants: Setting, source: str) -> str:
    """The source less that literal, so that an edit to one entry leaves the others cached."""
    file, node = variants
    text = ast.get_source_segment(file.text, node) or ""
    rest = source.replace("\n".join(filter(str.strip, text.split("\n"))), "", 1)
    constants = [s for s in file.tree.body if isinstance(s, ast.Assign) and s.value is node]
    names = ["variants", *(ast.unparse(constant.targets[0]) for constant in constants)]
    # Each name occurs where it is set, and a constant once more. Any other use may read it.
    uses = sum(len(re.findall(rf"\b{re.escape(name)}\b", rest)) for name in names)
    return rest if uses < 2 * len(names) else source


#: Left by editors and tools. They change while a case is edited, and from machine to machine.
_LITTER = re.compile(
    r"__pycache__|\.(git|tox|crossload|DS_Store|ipynb_checkpoints|(mypy|ruff|pytest)_cache)"
    r"|\..*\.sw[a-p]|\.#.*|#.*#|.*~"
)
_PYTHON_FILE_NAME = re.compile(r"""(?<![\w*?.-])([\w*?.-]*)\.py['"]""")
_READS_ITSELF = re.compile(r"open\(\s*__file__\s*[,)]|\(__file__\)\.(read_|open)")
#: A job runs in an empty folder, so code needs one of these to get at anything else.
_WAYS_OUT = re.compile(
    r"""['"](/[\w.~-]|~|[A-Za-z]:[\\/]|\\\\|\w+://)|Path\(['"]/|['"/\\]\.\.['"/\\]"""
    r"|\b(__(file|path|spec)__|pardir|environb?|getenv|expand(user|vars)|home\(|getfile|resources"
    r"|sys\.(path|prefix|executable)|subprocess|os\.(system|popen)|socket|urllib|platformdirs)"
    r"(?![a-z_])"
)
#: These uses of `__file__` stay in the folder of the case, or of a package that it imports.
_BESIDE_ITSELF = re.compile(
    r"Path\([\w.]*__file__\)(\.resolve\(\))?\.(with_name|parent\b|read_|open)"
    r"|dirname\(__file__\)|open\(__file__\s*[,)]"
)


@functools.cache
def reaches_outside(source: str) -> bool:
    """Whether it can name a file outside the cases folder, or a server."""
    rest, uses = _BESIDE_ITSELF.subn("", source)
    return bool(_WAYS_OUT.search(rest) or (uses and re.search(r"\.parent|dirname", rest)))


def read_as_text(source: str, case_files: Collection[Path]) -> list[tuple[str, str]]:
    """The files with cases that this source spells a name or a glob pattern for."""
    stems = {f"*{stem}" for stem in _PYTHON_FILE_NAME.findall(source)}
    if _READS_ITSELF.search(source):
        stems.add("*")
    named = {path for stem in stems for path in case_files if fnmatch.fnmatchcase(path.stem, stem)}
    return [(path.name, file_digest(path)) for path in sorted(named)]


def data_files(folder: Path, above: tuple[str, ...] = ()) -> Iterator[Path]:
    """Through links too, but not round a loop."""
    if (real := os.path.realpath(folder)) in above:
        return
    for path in sorted(folder.iterdir()):
        if _LITTER.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from data_files(path, (*above, real))
        elif path.is_file():
            yield path
