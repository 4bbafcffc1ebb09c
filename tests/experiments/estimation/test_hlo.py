"""Kernels and their work, read from programs written by hand in the compilers' form."""

import jax
import numpy as np

from mindcraft_jax.experiments.estimation.estimate import Cost
from mindcraft_jax.experiments.estimation.hlo import Kernel, Loop, kernels
from mindcraft_jax.models.kernels.loops import partial_loop

PROGRAM = """
%copy_row (whole: f32[100,8], rows: bf16[100,8], at: s32[]) -> f32[100,8] {
  %whole = f32[100,8]{1,0} parameter(0)
  %rows = bf16[100,8]{1,0} parameter(1)
  %at = s32[] parameter(2)
  %row = bf16[1,8]{1,0} dynamic-slice(%rows, %at, %at), dynamic_slice_sizes={1,8}
  %wide = f32[1,8]{1,0} convert(%row)
  ROOT %put = f32[100,8]{1,0} dynamic-update-slice(%whole, %wide, %at, %at)
}

%body (state: (f32[100,8], bf16[100,8], s32[])) -> (f32[100,8], bf16[100,8], s32[]) {
  %state = (f32[100,8]{1,0}, bf16[100,8]{1,0}, s32[]) parameter(0)
  %a = f32[100,8]{1,0} get-tuple-element(%state), index=0
  %b = bf16[100,8]{1,0} get-tuple-element(%state), index=1
  %i = s32[] get-tuple-element(%state), index=2
  %f = f32[100,8]{1,0} fusion(%a, %b, %i), calls=%copy_row, backend_config={"estimated_cycles":"7"}
  ROOT %next = (f32[100,8]{1,0}, bf16[100,8]{1,0}, s32[]) tuple(%f, %b, %i)
}

%until (state: (f32[100,8], bf16[100,8], s32[])) -> pred[] {
  %limit = s32[]{:T(128)} constant(5)
}

ENTRY %main () -> f32[] {
  %x = f32[2,3]{1,0} parameter(0)
  %y = f32[3,4]{1,0} parameter(1)
  %image = f32[1,6,6,3]{3,2,1,0} parameter(2)
  %filter = f32[8,5,5,3]{3,2,1,0} parameter(3)
  %output = f32[1,2,2,8]{3,2,1,0} parameter(4)
  %INSTRUCTION
}
"""
CONVOLUTION = 'dim_labels=b01f_o01i->b01f, custom_call_target="__cudnn$conv'
CONVOLUTION_WORK = [Kernel(4 * (108 + 600 + 32), 2 * 32 * 75, 0, 1, None)]


def read(instruction):
    return kernels(PROGRAM.replace("INSTRUCTION", f"last = {instruction}"))


def test_a_products_arithmetic_and_traffic_leave_out_its_scratch_memory():
    call = 'custom_call_target="__cublas$gemm", backend_config={"lhs_contracting_dimensions":["1"]}'
    assert read(f"(f32[2,4]{{1,0}}, s8[999]{{0}}) custom-call(%x, %y), {call}") == [
        Kernel(4 * (6 + 12 + 8), 2 * 2 * 3 * 4, 0, 1, None)
    ]


def test_a_convolution_and_its_two_gradients_are_equal_work():
    for result, operands, kind in [
        ("1,2,2,8", "%image, %filter", "Forward"),
        ("1,6,6,3", "%output, %filter", "BackwardInput"),
        ("8,5,5,3", "%image, %output", "BackwardFilter"),
    ]:
        assert (
            read(f'(f32[{result}], u8[0]) custom-call({operands}), {CONVOLUTION}{kind}"') == CONVOLUTION_WORK
        )


def test_a_loop_counts_its_trips_and_only_the_rows_that_it_touches():
    loop, moved = "(f32[]) while(%x), condition=%until, body=%body", 8 * 2 + 8 * 4 + 4
    assert read(loop) == [Kernel(moved, 0, 7, 5, None)]
    assert read(f'{loop}, backend_config={{"known_trip_count":{{"n":"9"}}}}') == [
        Kernel(moved, 0, 7, 9, None)
    ]


def test_a_fusion_that_runs_in_the_background_is_one_kernel():
    started = "(f32[100,8], f32[100,8], u32[]) fusion-start(%x), calls=%copy_row"
    assert read(f"{started}\n  %done = f32[100,8] fusion-done(%last)") == [
        Kernel(8 * 2 + 8 * 4 + 4, 0, 0, 1, None)
    ]


def test_a_compiled_loop_keeps_its_name():
    def doubled(trips, x):
        return partial_loop("frames", trips, 4, lambda _, x: 2 * x, x)

    compiled = jax.jit(doubled).lower(3, np.ones(1000, np.float32)).compile()
    inside = [kernel for kernel in kernels(compiled.as_text()) if kernel.loop == Loop("frames", 4)]
    assert max(kernel.moved_bytes for kernel in inside) == 8000


def test_trips_follow_each_views_frames_and_the_last_question():
    cost = Cost(0, dict.fromkeys([None, Loop("frames", 4), Loop("steps", 16)]))
    assert cost.trips(512, frames=[129, 512], steps=33) == {Loop("frames", 4): 3, Loop("steps", 16): 2}
