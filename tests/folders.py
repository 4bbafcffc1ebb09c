def contents(folder):
    """Returns every file's bytes, and False for every folder, by relative path."""
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}
