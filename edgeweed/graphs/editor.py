"""Look-ups in a graph and ways to add to it, shared by every rewrite."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

from edgeweed.graphs.read import dimensions


class Editor:
    """Works on a copy of a model. The look-ups describe the graph as it was, until `finish` tidies it."""

    def __init__(self, source: onnx.ModelProto, prefix: str) -> None:
        self.model = onnx.ModelProto()
        self.model.CopyFrom(source)
        self.graph = graph = self.model.graph
        self.opset = next(entry.version for entry in source.opset_import if entry.domain in ("", "ai.onnx"))
        self.nodes = list(graph.node)
        self.producer = {name: node for node in self.nodes for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.readers[name].append(node)
        self._constants = {tensor.name: tensor for tensor in graph.initializer}
        for node in self.nodes:
            if node.op_type == "Constant" and node.attribute[0].name == "value":
                self._constants[node.output[0]] = node.attribute[0].t
        self._prefix, self._count = f"edgeweed_{prefix}", 0
        self._declared: dict[str, onnx.ValueInfoProto] | None = None

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def value(self, name: str) -> np.ndarray:
        return numpy_helper.to_array(self._constants[name])

    def shape(self, name: str) -> list[int | None]:
        """Empty where it is not known."""
        if name in self._constants:
            return list(self._constants[name].dims)
        return dimensions(self._declaration(name))

    def element_type(self, name: str) -> int:
        if name in self._constants:
            return self._constants[name].data_type
        return self._declaration(name).type.tensor_type.elem_type

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """These tensors, and all that they are computed from."""
        found, pending = set(), list(names)
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += node_inputs(self.producer[name]) if name in self.producer else ()
        return found

    def constant(self, value: Any, dtype: Any = None) -> str:
        name = self._new_name()
        self.graph.initializer.append(numpy_helper.from_array(np.array(value, dtype), name))
        self._constants[name] = self.graph.initializer[-1]
        return name

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node and return its output. An input that is not a name becomes a constant; integers are int64."""
        return self.add_many(op, 1, *inputs, **attributes)[0]

    def add_many(self, op: str, outputs: int, *inputs: Any, **attributes: Any) -> list[str]:
        names = [self._new_name() for _ in range(outputs)]
        inputs = tuple(value if isinstance(value, str) else self.constant(value) for value in inputs)
        self.graph.node.append(helper.make_node(op, inputs, names, names[0], **attributes))
        return names

    def reduce(self, op: str, name: str, axes: Sequence[int], keepdims: int = 0) -> str:
        """ReduceMax or ReduceMean, whose axes became an input in opset 18."""
        if self.opset >= 18:
            return self.add(op, name, list(axes), keepdims=keepdims)
        return self.add(op, name, axes=list(axes), keepdims=keepdims)

    def output(self, name: str, element_type: int, shape: Sequence[int | str | None]) -> None:
        self.graph.output.append(helper.make_tensor_value_info(name, element_type, shape))

    def finish(self) -> onnx.ModelProto:
        """The model with its nodes in order, and without what no output needs."""
        graph = self.graph
        producer = {name: node for node in graph.node for name in node.output}
        ordered, done, pending = [], set(), [value.name for value in graph.output]
        while pending:
            node = producer.get(pending[-1])
            if pending[-1] in done or node is None:
                done.add(pending.pop())
            elif missing := [name for name in node_inputs(node) if name not in done]:
                pending += reversed(missing)
            else:
                ordered.append(node)
                done.update(node.output)
        weights = [tensor for tensor in graph.initializer if tensor.name in done]
        inputs = [value for value in graph.input if value.name in done and value.name not in self._constants]
        model = helper.make_model(
            helper.make_graph(ordered, graph.name, inputs, graph.output, weights),
            opset_imports=self.model.opset_import,
            ir_version=max(self.model.ir_version, 4),  # before 4, each weight had to be an input too
            producer_name="edgeweed",
        )
        model.metadata_props.extend(self.model.metadata_props)
        model.functions.extend(self.model.functions)
        return model

    def _new_name(self) -> str:
        self._count += 1
        name = f"{self._prefix}_{self._count}"
        return self._new_name() if name in self.producer or name in self._constants else name

    def _declaration(self, name: str) -> onnx.ValueInfoProto:
        if self._declared is None:
            graph = onnx.shape_inference.infer_shapes(self.model).graph
            self._declared = {value.name: value for value in (*graph.input, *graph.value_info, *graph.output)}
        return self._declared.get(name) or onnx.ValueInfoProto()


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    return next((helper.get_attribute_value(entry) for entry in node.attribute if entry.name == name), default)


def node_inputs(node: NodeProto) -> Iterator[str]:
    """With the names that its branches read from outside."""
    yield from node.input
    for entry in node.attribute:
        for inner in entry.g.node:
            yield from node_inputs(inner)
