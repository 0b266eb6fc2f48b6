"""From `path/file.py:name` or `package.module:name` to the object."""

import difflib
import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..approvals.errors import SetupError


def import_object(reference: str, folder: Path) -> Any:
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise SetupError(f"{reference!r} names nothing: write it as file.py:name or package.module:name.")
    add_to_path(folder)
    try:
        found = _import_file(source, folder) if source.endswith(".py") else importlib.import_module(source)
    except SetupError:
        raise
    except ModuleNotFoundError as error:
        raise SetupError(
            f"Cannot import {source}: there is no module {error.name!r}. Install it, or correct its name."
        ) from error
    except (SystemExit, EOFError) as error:
        raise SetupError(
            f"Cannot import {source}, which runs as a script: {describe(error)}. "
            'Put that part under `if __name__ == "__main__":`.'
        ) from error
    except Exception as error:
        raise SetupError(f"Cannot import {source}: {describe(error)}") from error
    for part in name.split("."):
        if not hasattr(found, part):
            public = [known for known in dir(found) if not known.startswith("_")]
            graphs = [known for known in public if _is_graph(getattr(found, known, None))]
            hint = f" Its graphs are: {', '.join(graphs)}." if graphs else " Correct the name."
            raise SetupError(f"{source} has no {name!r}.{suggest(part, public) or hint}")
        found = getattr(found, part)
    return found


def add_to_path(folder: Path) -> None:
    if (entry := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, entry)


def suggest(name: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(name, list(known))
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def describe(error: BaseException) -> str:
    """One line that says what was raised, and where in the graph's own code."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)[1:]
        if "site-packages" not in frame.filename and frame.filename != __file__
    ]
    where = next((f" ({Path(f.filename).name}, line {f.lineno})" for f in reversed(frames) if f.line), "")
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}{where}"


def _is_graph(value: object) -> bool:
    return any(kind.__name__ in ("Pregel", "StateGraph") for kind in type(value).__mro__)


def _import_file(source: str, folder: Path) -> ModuleType:
    path = (folder / Path(source).expanduser()).resolve()
    if not path.is_file():
        hint = suggest(path.name, (other.name for other in path.parent.glob("*.py")))
        raise SetupError(f"There is no file {path}.{hint or ' Correct the path.'}")
    # Checkpoints name a state's classes by module, so the name must be the same on every machine.
    root, name = path.parent, path.stem
    while (root / "__init__.py").is_file():
        root, name = root.parent, f"{root.name}.{name}"
    add_to_path(root)
    importlib.invalidate_caches()
    name = name.removesuffix(".__init__")
    if _is_found_at(name, path):
        return importlib.import_module(name)
    return _import_under_spare_name(re.sub(r"\W", "_", f"hosted_{name}"), path)


def _is_found_at(name: str, path: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ModuleNotFoundError, ValueError:
        return False
    return bool(spec and spec.origin and Path(spec.origin).resolve() == path)


def _import_under_spare_name(name: str, path: Path) -> ModuleType:
    while name in sys.modules:
        if sys.modules[name].__file__ == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module
