"""Lists every setting, for `train --help` and the manual."""

import dataclasses

from mindcraft_jax.config.config import SECTIONS
from mindcraft_jax.config.declaring import describe
from mindcraft_jax.config.parts import BUILT_IN_PARTS


def settings_table() -> dict[str, list[tuple[str, str, str]]]:
    """Returns each setting's name, default and meaning, grouped by section."""
    table = {section: list(map(_shared_row, dataclasses.fields(of))) for section, of in SECTIONS.items()}
    for kind, parts in BUILT_IN_PARTS.items():
        owners: dict[dataclasses.Field, list[str]] = {}
        for name, part in parts.items():
            for field in dataclasses.fields(part.settings):
                owners.setdefault(field, []).append(f"`{name}`")
        for field, names in owners.items():
            default, meaning = describe(field)
            title = kind.replace("_", " ")
            table["model"].append((field.name, default, f"{meaning}. For the {title} {', '.join(names)}"))
    return table


def _shared_row(field: dataclasses.Field) -> tuple[str, str, str]:
    default, meaning = describe(field)
    models = BUILT_IN_PARTS["model"].items()
    if ignoring := [f"`{name}`" for name, model in models if field.name in model.settings.ignores]:
        meaning += f". Not used by {', '.join(ignoring)}"
    return field.name, default, meaning
