"""The builder for `tfds build datasets/mindcraft --manual_dir GAMES`."""

from etils import epath

from mindcraft_jax.data.builder import Mindcraft


class Builder(Mindcraft, skip_registration=True):
    """The package's builder, with the description, citation and tags of this folder."""

    pkg_dir_path = epath.Path(__file__).parent
