"""Drivers that copy a value. They need neither the add-on nor Python, so a farm follows animation too."""

import bpy


def copy_value(
    owner: bpy.types.bpy_struct, name: str, source: bpy.types.ID, path: str, index: int = -1
) -> bpy.types.Driver:
    """Adds a driver whose variable is named `value`. `index` picks the same component of both vectors."""
    owner.driver_remove(name, index)
    driver = owner.driver_add(name, index).driver
    variable = driver.variables.new()
    variable.name, driver.expression = "value", "value"
    target = variable.targets[0]
    target.id_type = source.id_type
    target.id, target.data_path = source, path if index < 0 else f"{path}[{index}]"
    return driver


def follow(obj: bpy.types.Object, leader: bpy.types.Object) -> None:
    """Parents the object to the leader, and renders it only when the leader is rendered."""
    obj.parent = leader
    copy_value(obj, "hide_render", leader, "hide_render")
