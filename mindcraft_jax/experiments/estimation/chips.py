"""The accelerators that can be estimated for: their makers' figures, and how to compile for each."""

import importlib.util
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar
from unittest import mock

from mindcraft_jax.errors import MindCraftError

_GIB = 2**30


@dataclass(frozen=True)
class Gpu:
    platform: ClassVar[str] = "gpu"

    memory_bytes: int
    bytes_a_second: float
    teraflops: Mapping[str, float]
    """The rate of dense products, by precision."""
    capability: tuple[int, int]
    cores: int
    core_memory_kib: int
    cache_mib: int

    @property
    def usable_bytes(self) -> int:
        """The memory that JAX takes, which is three quarters of a card unless it is told otherwise."""
        return int(self.memory_bytes * float(os.environ.get("XLA_PYTHON_CLIENT_MEM_FRACTION", 0.75)))

    def device(self) -> Any:
        compiler = _require_modules(self.platform, "jax_cuda12_plugin", "nvidia.cuda_nvcc")
        (assembler,) = compiler.submodule_search_locations
        # Tuning would run kernels. Without Triton, every large product is a call whose size can be read.
        os.environ["XLA_FLAGS"] = (
            f"{os.environ.get('XLA_FLAGS', '')} --xla_gpu_autotune_level=0 "
            f"--xla_gpu_enable_triton_gemm=false --xla_gpu_cuda_data_dir={assembler}"
        )
        import jax
        from jax._src import xla_bridge
        from jax.experimental.topologies import get_topology_desc

        jax.devices()  # loads the plugin
        # JAX refuses the name "gpu" where none is attached (jax-ml/jax#23971).
        known = xla_bridge.canonicalize_platform
        mock.patch.object(
            xla_bridge,
            "canonicalize_platform",
            lambda name: "cuda" if name in ("gpu", "cuda") else known(name),
        ).start()
        return get_topology_desc(
            platform="cuda", target_config=self._target_config(), topology="1x1x1"
        ).devices[0]

    def _target_config(self) -> str:
        shared = self.core_memory_kib * 1024
        return f"""
            platform_name: "CUDA"
            dnn_version_info {{ major: 9 minor: 10 }} runtime_version {{ major: 12 minor: 8 }}
            gpu_device_info {{
              cuda_compute_capability {{ major: {self.capability[0]} minor: {self.capability[1]} }}
              core_count: {self.cores} fpus_per_core: 128
              clock_rate_ghz: {1000 * self.teraflops["float32"] / (2 * 128 * self.cores)}
              device_memory_size: {self.memory_bytes} memory_bandwidth: {int(self.bytes_a_second)}
              l2_cache_size: {self.cache_mib * 2**20} shared_memory_per_core: {shared}
              shared_memory_per_block: 49152 shared_memory_per_block_optin: {shared - 1024}
              threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048
              registers_per_block_limit: 65536 registers_per_core_limit: 65536
              block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
            }}"""


@dataclass(frozen=True)
class Tpu:
    platform: ClassVar[str] = "tpu"

    usable_bytes: int
    cycles_a_second: float
    topology: str
    """The smallest slice. One of its chips is compiled for."""
    slice_name: str

    def device(self) -> Any:
        _require_modules(self.platform, "libtpu")
        # Without these, libtpu asks the cloud's metadata server what it is running on.
        os.environ.update(
            TPU_SKIP_MDS_QUERY="1",
            TPU_WORKER_HOSTNAMES="localhost",
            TPU_ACCELERATOR_TYPE=self.slice_name,
            TPU_LOG_DIR="disabled",
        )
        from jax.experimental.topologies import get_topology_desc

        return get_topology_desc(self.topology, "tpu").devices[0]


def _rates(float32: float, tensorfloat32: float, bfloat16: float) -> dict[str, float]:
    return {"float32": float32, "tensorfloat32": tensorfloat32, "bfloat16": bfloat16}


Chip = Gpu | Tpu
CHIPS: dict[str, Chip] = {
    "h100": Gpu(
        80 * _GIB, 3.35e12, _rates(67, 495, 989), (9, 0), cores=132, core_memory_kib=228, cache_mib=50
    ),
    "h200": Gpu(
        140 * _GIB, 4.8e12, _rates(67, 495, 989), (9, 0), cores=132, core_memory_kib=228, cache_mib=50
    ),
    "a100": Gpu(
        80 * _GIB, 2.04e12, _rates(19.5, 156, 312), (8, 0), cores=108, core_memory_kib=164, cache_mib=40
    ),
    "a100-40gb": Gpu(
        40 * _GIB, 1.56e12, _rates(19.5, 156, 312), (8, 0), cores=108, core_memory_kib=164, cache_mib=40
    ),
    "v4": Tpu(32 * _GIB, 1.05e9, "v4:2x2x1", "v4-8"),
    "v5e": Tpu(16 * _GIB, 1.5e9, "v5e:2x2", "v5litepod-4"),
    "v5p": Tpu(95 * _GIB, 1.75e9, "v5p:2x2x1", "v5p-8"),
}


def _require_modules(platform: str, *modules: str) -> Any:
    """Returns the last module's spec, or refuses if any of the modules is not installed."""
    for module in modules:
        if not (
            importlib.util.find_spec(module.split(".")[0]) and (spec := importlib.util.find_spec(module))
        ):
            raise MindCraftError(
                f"This device's compiler ({module}) is not installed. In an environment of its own, "
                f"run pip install '.[estimate-{platform}]'."
            )
    return spec
