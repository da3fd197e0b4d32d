"""A Caffe net computed by PyTorch, with its own best function for each layer."""

import numpy as np
import torch
from torch.nn import functional


def _one(values, default):
    return values[0] if values else default


class TorchNet(torch.nn.Module):
    def __init__(self, definition, weights, dropout=True):
        super().__init__()
        self.layers = [layer for layer in definition.layer if layer.bottom]
        self.dropout, self.blobs_of = dropout, {}
        for layer in self.layers:
            blobs = [torch.tensor(np.asarray(blob)) for blob in weights.get(layer.name, ())]
            if layer.type == "LSTM":
                self.add_module(layer.name, _lstm(*blobs))
            elif layer.type == "BatchNorm":
                self.blobs_of[layer.name] = blobs[:2]
            else:
                self.add_module(layer.name.replace(".", "_"), held := torch.nn.ParameterList(blobs))
                self.blobs_of[layer.name] = held

    def forward(self, blobs):
        blobs, layers = dict(blobs), iter(self.layers)
        for layer in layers:
            inputs, params = [blobs[name] for name in layer.bottom], list(self.blobs_of.get(layer.name, ()))
            if layer.type == "BatchNorm":
                layer = next(layers)  # its Scale
                result = functional.batch_norm(inputs[0], *params, *self.blobs_of[layer.name], training=self.training)
            else:
                result = self._layer(layer, *inputs, params=params)
            blobs[layer.top[0]] = result
        return result

    def _layer(self, layer, x, *others, params):
        match layer.type:
            case "Convolution" | "Deconvolution":
                settings = layer.convolution_param
                convolve = functional.conv2d if layer.type == "Convolution" else functional.conv_transpose2d
                stride, pad = _one(settings.stride, 1), _one(settings.pad, 0)
                return convolve(x, *params, stride=stride, padding=pad, groups=settings.group)
            case "Pooling":
                settings = layer.pooling_param
                if settings.global_pooling:
                    return functional.adaptive_avg_pool2d(x, 1)
                pool = functional.avg_pool2d if settings.pool else functional.max_pool2d
                return pool(x, settings.kernel_size, settings.stride, settings.pad, ceil_mode=True)
            case "InnerProduct":
                return functional.linear(x.flatten(layer.inner_product_param.axis), *params)
            case "ReLU":
                return functional.relu(x, inplace=not self.training)
            case "Sigmoid":
                return torch.sigmoid(x)
            case "LRN":
                settings = layer.lrn_param
                return functional.local_response_norm(x, settings.local_size, settings.alpha, settings.beta)
            case "Dropout":
                return functional.dropout(x, training=self.training and self.dropout)
            case "Eltwise":
                return x + others[0]
            case "Concat":
                return torch.cat([x, *others], 1)
            case "LSTM":
                return getattr(self, layer.name)(x)[0]
            case "Softmax":
                return functional.softmax(x, 1)
            case "SoftmaxWithLoss":
                return functional.cross_entropy(x.flatten(0, -2), others[0].flatten())
            case "EuclideanLoss":
                return functional.mse_loss(x, others[0], reduction="sum") * (layer.loss_weight[0] / 2 / len(x))
        raise ValueError(layer.type)


def _lstm(input_weights, bias, hidden_weights):
    module = torch.nn.LSTM(input_weights.shape[1], hidden_weights.shape[1])
    with torch.no_grad():
        for target, source in zip(module.parameters(), (input_weights, hidden_weights, bias, bias * 0), strict=True):
            target.copy_(swap_gates(source))
    return module


def swap_gates(values):
    """Caffe's order is i, f, o, g; PyTorch's is i, f, g, o."""
    i, f, o, g = values.chunk(4)
    return torch.cat([i, f, g, o])
