"""Write api.md from the docstrings: python docs/build_api.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import riskset
import riskset.sklearn

SECTION = re.compile(r"^(Parameters|Returns|Attributes|Examples)\n-+\n", re.MULTILINE)


def markdown(item):
    """A numpydoc docstring, with its sections as lists."""
    summary, *sections = SECTION.split((inspect.getdoc(item) or "").replace("``", "`"))
    parts = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
            continue
        entries = [entry.partition("\n") for entry in re.split(r"\n(?=\S)", body.strip())]
        lines = [f"- `{head}` {' '.join(text.split())}".rstrip() for head, _, text in entries]
        parts.append("\n".join([f"{title}:", "", *lines]))
    return "\n\n".join(filter(None, parts))


def call(name, function):
    signature = inspect.signature(function)
    kept = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    return f"`{name}{inspect.Signature(kept)}`"


def members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("riskset")]
    found = {
        name: item for base in reversed(own) for name, item in vars(base).items() if name[0] != "_"
    }
    for name, item in sorted(found.items()):
        if ":meta private:" in (inspect.getdoc(getattr(cls, name, None)) or ""):
            continue
        if isinstance(item, property | cached_property):
            yield f"**`{name}`** {markdown(item)}".rstrip()
        elif inspect.isfunction(item) and not name.startswith("set_"):
            yield f"**{call(name, item)}** {markdown(item)}".rstrip()


def reference():
    items = {
        name: getattr(riskset, name)
        for name in riskset.__all__
        if name not in ("datasets", "__version__")
    }
    items["datasets.pharmaco_smoking"] = riskset.datasets.pharmaco_smoking
    items |= {f"sklearn.{name}": getattr(riskset.sklearn, name) for name in riskset.sklearn.__all__}
    parts = [
        "# API reference",
        "Built from the docstrings by `docs/build_api.py`. `rs` is `riskset`.",
    ]
    for title, test in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        parts.append(f"## {title}")
        for name, item in ((name, item) for name, item in items.items() if test(item)):
            is_called = title == "Functions" or name == "Surv" or name.startswith("sklearn")
            parts += [f"### {name}", *([call(name, item)] if is_called else []), markdown(item)]
            parts += members(item) if title == "Classes" else []
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), "utf-8")
