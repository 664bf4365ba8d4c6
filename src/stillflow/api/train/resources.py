"""State other than variables that a managed session must create before it is ready."""

from __future__ import annotations

from typing import Any, NamedTuple

from stillflow.api.array import gathering, packing
from stillflow.api.flow import grouping
from stillflow.core import dtypes, scopes
from stillflow.core.conversion import constant
from stillflow.core.operation import Operation
from stillflow.core.scopes import GraphKeys
from stillflow.core.tensor import Tensor
from stillflow.ops import raw


class Resource(NamedTuple):
    handle: Tensor
    create: Operation
    is_initialized: Tensor


def register_resource(handle: Tensor, create_op: Operation, is_initialized_op: Tensor, is_shared: bool = True) -> None:
    """Lists a resource, so that a Scaffold creates it and checks that it is ready."""
    key = GraphKeys.RESOURCES if is_shared else GraphKeys.LOCAL_RESOURCES
    scopes.add_to_collection(key, Resource(handle, create_op, is_initialized_op))


def shared_resources() -> list[Resource]:
    """The registered resources that only the chief creates."""
    return scopes.get_collection(GraphKeys.RESOURCES)


def local_resources() -> list[Resource]:
    """The registered resources that each process creates for itself."""
    return scopes.get_collection(GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: list[Resource], name: str = "init") -> Operation:
    """An op that creates each of the resources."""
    return grouping.group(*[each.create for each in resource_list], name=name)


def report_uninitialized_resources(resource_list: Any = None, name: str = "report_uninitialized_resources") -> Tensor:
    """A vector of the names of the resources that are not created yet, by default among all registered ones."""
    listed = shared_resources() + local_resources() if resource_list is None else resource_list
    with scopes.name_scope(name):
        if not listed:
            return constant([], dtypes.string)
        lacking = raw.LogicalNot(packing.stack([each.is_initialized for each in listed]))
        return gathering.boolean_mask(constant([each.handle.name for each in listed]), lacking)
