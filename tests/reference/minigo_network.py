"""Minigo's network in NumPy, and the files that it stores one in, from its variables' names."""

import itertools
import json
import struct

import numpy as np
import tensorflow as tf


class Network:
    """Makes up each variable when the forward pass first asks for it, as TensorFlow 1 did."""

    def __init__(self, size=5, planes=17, width=8, blocks=2, gate=0, swish=False, layout="nhwc"):
        """`gate` is 0 for none, 1 for SE and 2 for SE with its bias."""
        self.size, self.width, self.blocks, self.gate = size, width, blocks, gate
        self.swish, self.layout = swish, layout
        self.variables, self._rng = {"global_step": np.array(1234)}, np.random.default_rng(0)
        self(np.zeros((1, size, size, planes)))

    def __call__(self, x):
        """The policy, and Black's value."""
        self._counts = {kind: itertools.count() for kind in ("conv2d", "dense")}
        x = self._act(self._conv(x, 3, self.width))
        for _ in range(self.blocks):
            r = self._conv(self._act(self._conv(x, 3, self.width)), 3, self.width)
            if self.gate:
                hidden = self._act(self._dense(r.mean((1, 2)), self.width // 4))
                both = self._dense(hidden, self.gate * self.width)[:, None, None]
                r = r / (1 + np.exp(-both[..., : self.width]))
                r = r + both[..., self.width :] if self.gate == 2 else r
            x = self._act(x + r)
        odds = np.exp(self._dense(self._flat(self._act(self._conv(x, 1, 3))), self.size**2 + 1))
        hidden = self._act(self._dense(self._flat(self._act(self._conv(x, 1, 2))), 7))
        return odds / odds.sum(1, keepdims=True), np.tanh(self._dense(hidden, 1)[:, 0])

    def _variable(self, kind, index, part, shape):
        name = f"{kind}{f'_{index}' if index else ''}/{part}"
        if name not in self.variables:
            value = self._rng.normal(size=shape) / np.sqrt(np.prod(shape[:-1]) if shape[1:] else 16)
            positive = part in ("gamma", "moving_variance")
            self.variables[name] = (np.exp(value) if positive else value).astype(np.float32)
        return self.variables[name]

    def _act(self, x):
        return x / (1 + np.exp(-x)) if self.swish else np.maximum(x, 0)

    def _flat(self, x):
        return (x.transpose(0, 3, 1, 2) if self.layout == "nchw" else x).reshape(len(x), -1)

    def _dense(self, x, units):
        index = next(self._counts["dense"])
        kernel = self._variable("dense", index, "kernel", (x.shape[1], units))
        return x @ kernel + self._variable("dense", index, "bias", (units,))

    def _conv(self, x, side, filters):
        index, n = next(self._counts["conv2d"]), self.size
        kernel = self._variable("conv2d", index, "kernel", (side, side, x.shape[3], filters))
        padded = np.pad(x, [(0, 0), (side // 2,) * 2, (side // 2,) * 2, (0, 0)])
        x = sum(padded[:, i : i + n, j : j + n] @ kernel[i, j] for i, j in np.ndindex(side, side))

        def norm(part):
            return self._variable("batch_normalization", index, part, (filters,))

        x = (x - norm("moving_mean")) / np.sqrt(norm("moving_variance") + 1e-5)
        return x * norm("gamma") + norm("beta") if side == 3 else x

    def write_checkpoint(self, prefix):
        tensors = {**self.variables, "dense/bias/Momentum": np.zeros(3, np.float32)}
        tf.raw_ops.SaveV2(
            prefix=str(prefix),
            tensor_names=list(tensors),
            shape_and_slices=[""] * len(tensors),
            tensors=list(tensors.values()),
        )
        return prefix

    def frozen_graph(self):
        graph = tf.compat.v1.GraphDef()
        for name, value in self.variables.items():
            graph.node.add(name=name, op="Const").attr["value"].tensor.CopyFrom(
                tf.make_tensor_proto(value)
            )
        graph.node.add(name="conv", op="Conv2D").attr[
            "data_format"
        ].s = self.layout.upper().encode()
        graph.node.add(name="act", op="Sigmoid" if self.swish else "Relu")
        return graph.SerializeToString()

    def minigo_file(self, **facts):
        header = json.dumps({"engine": "tf", "input_layout": self.layout, **facts}).encode()
        graph = self.frozen_graph()
        sizes = struct.pack("<QQQ", 1, 32 + len(header) + len(graph), len(header))
        return b"<minigo>" + sizes + header + graph
