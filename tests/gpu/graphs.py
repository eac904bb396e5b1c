"""Small graphs shaped like the built ones, and bad graphs as controls."""

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper, parser

PRECISIONS = ("fp32", "fp16", "int8")
PIXELS = "uint8[1,64,64,3] pixels"


def graph(body: str, outputs: str, inputs: str = PIXELS, opset: int = 19, **constants: object) -> onnx.ModelProto:
    """From ONNX's text form. Each node is named after its first output."""
    header = f'<ir_version: 9, opset_import: ["": {opset}, "vendor": 1]>'
    model = parser.parse_model(f"{header} small ({inputs}) => ({outputs}) {{ {body} }}")
    if "vendor." not in body:
        del model.opset_import[1]
    for node in model.graph.node:
        node.name = f"the_{node.output[0]}"
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    return model


def detector(precision: str = "fp32", weight_axis: int = 0, **changes: object) -> onnx.ModelProto:
    """Cast, convolve, then select. Its outputs have every type that a runner must carry."""
    real = np.float16 if precision == "fp16" else np.float32
    constants = {
        "weights": np.random.default_rng(0).normal(0, 0.01, (3, 3, 3, 3)).astype(real),
        "bias": np.zeros(3, real),
        "flat": [1, 3, 4096],
        "k": [10],
        "limit": np.float32(0.5),
    }
    convolve = "features = Conv<pads=[1,1,1,1]>(planes, weights, bias)"
    if precision == "int8":
        constants |= {"scale": np.float32(2), "zero": np.int8(0)}
        constants |= {"scales": np.full(3, 3e-4, np.float32), "zeros": np.zeros(3, np.int8)}
        convolve = f"""
            planes_q = QuantizeLinear(planes, scale, zero)
            planes_dq = DequantizeLinear(planes_q, scale, zero)
            weights_q = QuantizeLinear<axis={weight_axis}>(weights, scales, zeros)
            weights_dq = DequantizeLinear<axis={weight_axis}>(weights_q, scales, zeros)
            features = Conv<pads=[1,1,1,1]>(planes_dq, weights_dq, bias)"""
    body = f"""
        real = Cast<to={TensorProto.FLOAT16 if precision == "fp16" else TensorProto.FLOAT}>(pixels)
        planes = Transpose<perm=[0,3,1,2]>(real)
        {convolve}
        wide = Cast<to=1>(features)
        rows = Reshape(wide, flat)
        best = ReduceMean<keepdims=0>(rows, class_axis)
        classes = ArgMax<axis=1, keepdims=0>(rows)
        scores, places = TopK(best, k)
        chosen = GatherElements<axis=1>(classes, places)
        narrow = Cast<to=6>(chosen)
        halves = Cast<to=10>(scores)
        sure = Greater(scores, limit)
        classes_real = Cast<to=1>(classes)
        map = Cast<to=2>(classes_real)"""
    outputs = (
        "float[1,10] scores, int64[1,10] places, int32[1,10] narrow, float16[1,10] halves, bool[1,10] sure, "
        "uint8[1,4096] map"
    )
    return graph(body, outputs, **(constants | {"class_axis": [1]} | changes))


def _after_cast(body: str, output: str, **constants: object) -> onnx.ModelProto:
    return graph(f"real = Cast<to=1>(pixels) {body}", output, **constants)


_SAME = "float[1,64,64,3] bad"
_Q_DQ = "q = QuantizeLinear(real, scale, zero) bad = DequantizeLinear(q, scale, zero)"

# Each with the node that is at fault. TensorRT for RTX refuses these too.
REFUSED_BY_ALL = {
    "transposed uint8": (
        graph("bad = Transpose<perm=[0,3,1,2]>(pixels) out = Cast<to=1>(bad)", "float[1,3,64,64] out"),
        "the_bad",
    ),
    "antialiased resize": (
        _after_cast(
            'bad = Resize<mode="linear", antialias=1>(real, , , size)', "float[1,64,32,3] bad", size=[1, 64, 32, 3]
        ),
        "the_bad",
    ),
    "non-zero": (_after_cast("bad = NonZero(real)", "int64[4,n] bad"), "the_bad"),
    "plug-in": (_after_cast("bad = vendor.Secret(real)", _SAME), "the_bad"),
    "mixed types": (_after_cast("bad = Add(real, one)", _SAME, one=np.float16(1)), "the_bad"),
    "large top k": (
        _after_cast("row = Flatten(real) bad, places = TopK(row, k)", "float[1,3841] bad", k=[3841]),
        "the_bad",
    ),
    "asymmetric": (detector("int8", zero=np.int8(5)), "the_planes_q"),
    "uint8 inside": (_after_cast("inner = Cast<to=2>(real) bad = Cast<to=1>(inner)", _SAME), "the_inner"),
    "dead channel": (detector("int8", scales=np.float32([1, 0, 1])), "the_weights_q"),
    "quantised bias": (
        _after_cast(
            "bias = DequantizeLinear(whole, scale) bad = Add(real, bias)",
            _SAME,
            whole=np.int32([1, 2, 3]),
            scale=np.float32(1),
        ),
        "the_bias",
    ),
    "dynamic input": (graph("out = Cast<to=1>(pixels)", "float[1,h,64,3] out", "uint8[1,h,64,3] pixels"), "pixels"),
}
# Only the lint stands between these and a Jetson.
REFUSED_BY_LINT = {
    "weight axis 1": (detector("int8", weight_axis=1), "the_weights_dq"),
    "activation per channel": (
        detector("int8", scale=np.ones(3, np.float32), zero=np.zeros(3, np.int8)),
        "the_planes_q",
    ),
    "infinite scale": (_after_cast(_Q_DQ, _SAME, scale=np.float32("inf"), zero=np.int8(0)), "the_q"),
    "computed scale": (_after_cast(f"scale = ReduceMax<keepdims=0>(real) {_Q_DQ}", _SAME, zero=np.int8(0)), "the_q"),
    "integer to uint8": (
        _after_cast("best = ArgMax<axis=3>(real) bad = Cast<to=2>(best)", "uint8[1,64,64,1] bad"),
        "the_bad",
    ),
    "uint8 to integer": (graph("bad = Cast<to=6>(pixels)", "int32[1,64,64,3] bad"), "the_bad"),
    "unsigned": (detector("int8", zero=np.uint8(0)), "the_planes_q"),
    "opset 20": (graph("bad = Cast<to=1>(pixels)", _SAME, opset=20), "opset 20"),
}
