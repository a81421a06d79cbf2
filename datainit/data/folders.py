"""Labels and parts that the folder names give."""

from datainit.errors import InputError

PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
PARTS |= {"val": "val", "valid": "val", "validation": "val"}


def read_folders(names: list[str]) -> dict[str, tuple[str, str]]:
    """For each image, its part ("train", "val", "test" or "") and its class ("" for none)."""
    paths = [name.split("/")[:-1] for name in names]
    # A zip or a download often wraps everything in one folder, perhaps beside a preview picture.
    depth = 0
    while len(tops := {path[depth] for path in paths if len(path) > depth}) == 1:
        if not any(len(path) > depth + 1 for path in paths):
            break
        depth += 1
    paths = [path[depth:] for path in paths]
    named = {top for top in tops if top.lower() in PARTS}
    # "train" may also be a vehicle, so a part must hold class folders.
    if not any(len(path) > 1 and path[0] in named for path in paths) and named != tops:
        return {
            name: ("", path[0] if path else "") for name, path in zip(names, paths, strict=True)
        }
    if named != tops:
        raise InputError(
            f"The folders {', '.join(sorted(tops - named))} lie beside {', '.join(sorted(named))}: "
            "move them into a part, or give the path of one part."
        )
    return {
        name: (PARTS[path[0].lower()] if path else "", path[1] if len(path) > 1 else "")
        for name, path in zip(names, paths, strict=True)
    }


def parts_of(names: list[str]) -> list[str]:
    """For images labelled by a table: the part that each one's folders name, or ""."""
    return [
        next((PARTS[f.lower()] for f in reversed(name.split("/")[:-1]) if f.lower() in PARTS), "")
        for name in names
    ]
