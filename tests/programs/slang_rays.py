"""Builds two acceleration structures for one triangle, then five times traces rays at it and runs a compute shader."""

from pathlib import Path

import numpy
import slangpy as spy

SIDE = 64
device = spy.Device(type=spy.DeviceType.vulkan)


def build(geometry):
    description = spy.AccelerationStructureBuildDesc({"inputs": [geometry]})
    sizes = device.get_acceleration_structure_sizes(description)
    scratch = device.create_buffer(size=sizes.scratch_size, usage=spy.BufferUsage.unordered_access)
    structure = device.create_acceleration_structure(size=sizes.acceleration_structure_size)
    encoder = device.create_command_encoder()
    encoder.build_acceleration_structure(desc=description, dst=structure, src=None, scratch_buffer=scratch)
    device.submit_command_buffer(encoder.finish())
    device.wait()
    return structure


vertices = device.create_buffer(
    usage=spy.BufferUsage.shader_resource | spy.BufferUsage.acceleration_structure_build_input,
    data=numpy.array([-1, -1, 0, 1, -1, 0, 0, 1, 0], "f4"),
)
triangles = {
    "vertex_buffers": [vertices],
    "vertex_format": spy.Format.rgb32_float,
    "vertex_count": 3,
    "vertex_stride": 12,
    "flags": spy.AccelerationStructureGeometryFlags.opaque,
}
triangle = build(spy.AccelerationStructureBuildInputTriangles(triangles))
instances = device.create_acceleration_structure_instance_list(1)
instance = {
    "transform": spy.float3x4.identity(),
    "instance_id": 0,
    "instance_mask": 255,
    "instance_contribution_to_hit_group_index": 0,
    "flags": spy.AccelerationStructureInstanceFlags.none,
    "acceleration_structure": triangle.handle,
}
instances.write(0, instance)
scene = build(instances.build_input_instances())

module = device.load_module_from_source("rays", Path(__file__).with_suffix(".slang").read_text())
program = device.link_program([module], [module.entry_point(name) for name in ("primary_rays", "miss", "hit")])
pipeline = device.create_ray_tracing_pipeline(
    program=program,
    hit_groups=[spy.HitGroupDesc(hit_group_name="surface", closest_hit_entry_point="hit")],
    max_recursion=1,
    max_ray_payload_size=4,
)
table = device.create_shader_table(
    program=program, ray_gen_entry_points=["primary_rays"], miss_entry_points=["miss"], hit_group_names=["surface"]
)
brighten = device.create_compute_kernel(device.link_program([module], [module.entry_point("brighten")]))
pixels = device.create_buffer(size=SIDE * SIDE * 4, usage=spy.BufferUsage.unordered_access)

for _ in range(5):
    encoder = device.create_command_encoder()
    with encoder.begin_ray_tracing_pass() as rays:
        cursor = spy.ShaderCursor(rays.bind_pipeline(pipeline, table))
        cursor.scene, cursor.pixels = scene, pixels
        rays.dispatch_rays(0, [SIDE, SIDE, 1])
    device.submit_command_buffer(encoder.finish())
    brighten.dispatch([SIDE * SIDE, 1, 1], vars={"pixels": pixels})
print(pixels.to_numpy().view("f4").sum())
