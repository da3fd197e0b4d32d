"""The nets of the speed contest, as prototxt."""

from itertools import count, pairwise

FILLERS = 'weight_filler { type: "xavier" } bias_filler { type: "constant" value: 0.01 }'


class Builder:
    """Each layer reads the last top, unless it is given bottoms."""

    def __init__(self, *shape):
        self.layers, self.numbers, self.top, self.batch = [], count(), "data", shape[0]
        if len(shape) > 1:
            self.input("data", *shape)

    def input(self, name, *shape):
        dims = " ".join(f"dim: {size}" for size in shape)
        self.layers.append(f'name: "{name}" type: "Input" top: "{name}" input_param {{ shape {{ {dims} }} }}')

    def add(self, kind, settings="", bottoms=None, in_place=False):
        name = f"{kind.lower()}{next(self.numbers)}"
        wires = " ".join(f'bottom: "{bottom}"' for bottom in bottoms or [self.top])
        self.top = self.top if in_place else name
        self.layers.append(f'name: "{name}" type: "{kind}" {wires} top: "{self.top}" {settings}')
        return self

    def conv(self, outputs, kernel, stride=1, pad=0, group=1, bias=True, kind="Convolution"):
        sizes = f"num_output: {outputs} kernel_size: {kernel} stride: {stride} pad: {pad} group: {group}"
        return self.add(kind, f"convolution_param {{ {sizes} bias_term: {str(bias).lower()} {FILLERS} }}")

    def pool(self, method, kernel=None, stride=2):
        window = f"kernel_size: {kernel} stride: {stride}" if kernel else "global_pooling: true"
        return self.add("Pooling", f"pooling_param {{ pool: {method} {window} }}")

    def dense(self, outputs, axis=1):
        return self.add("InnerProduct", f"inner_product_param {{ num_output: {outputs} axis: {axis} {FILLERS} }}")

    def relu(self):
        return self.add("ReLU", in_place=True)

    def norm(self):
        return self.add("BatchNorm", in_place=True).add("Scale", "scale_param { bias_term: true }", in_place=True)

    def classify(self, classes):
        self.input("label", self.batch)
        return self.dense(classes).add("SoftmaxWithLoss", bottoms=[self.top, "label"]).text()

    def text(self):
        return "\n".join(f"layer {{ {layer} }}" for layer in self.layers)


def lenet(database):
    net = Builder(64)
    source = f'data_param {{ source: "{database}" batch_size: 64 backend: LMDB }}'
    net.layers.append(
        f'name: "data" type: "Data" top: "data" top: "label" transform_param {{ scale: 0.0039 }} {source}'
    )
    net.conv(20, 5).pool("MAX", 2).conv(50, 5).pool("MAX", 2).dense(500).relu().dense(10)
    return net.add("SoftmaxWithLoss", bottoms=[net.top, "label"]).text()


def cifar10_quick():
    net = Builder(100, 3, 32, 32).conv(32, 5, pad=2).pool("MAX", 3).relu()
    return net.conv(32, 5, pad=2).relu().pool("AVE", 3).conv(64, 5, pad=2).relu().pool("AVE", 3).dense(64).classify(10)


def alexnet(batch=10):
    lrn = "lrn_param { local_size: 5 alpha: 0.0001 beta: 0.75 }"
    net = Builder(batch, 3, 227, 227).conv(96, 11, stride=4).relu().add("LRN", lrn).pool("MAX", 3)
    net.conv(256, 5, pad=2, group=2).relu().add("LRN", lrn).pool("MAX", 3).conv(384, 3, pad=1).relu()
    net.conv(384, 3, pad=1, group=2).relu().conv(256, 3, pad=1, group=2).relu().pool("MAX", 3)
    for _ in range(2):
        net.dense(4096).relu().add("Dropout", in_place=True)
    return net.classify(1000)


def stacks(batch, size, widths):
    net = Builder(batch, 3, size, size)
    for width in widths:
        net.conv(width, 3, pad=1).relu().conv(width, 3, pad=1).relu().pool("MAX", 2)
    return net.dense(101).relu().classify(17)


def residual(batch, size, widths):
    net = Builder(batch, 3, size, size).conv(widths[0], 3, pad=1, bias=False).norm().relu()
    for width in widths:
        for stride in (1 if width == widths[0] else 2, 1):
            shortcut = net.top
            branch = net.conv(width, 3, stride, 1, bias=False).norm().relu().conv(width, 3, 1, 1, bias=False).norm().top
            if stride > 1:
                net.top = shortcut
                shortcut = net.conv(width, 1, stride, bias=False).norm().top
            net.add("Eltwise", bottoms=[shortcut, branch]).relu()
    return net.pool("AVE").classify(10)


def depthwise(batch, size, widths):
    net = Builder(batch, 3, size, size).conv(widths[0], 3, 2, 1, bias=False).norm().relu()
    for channels, width in pairwise(widths):
        net.conv(channels, 3, 1 if width == channels else 2, 1, channels, bias=False).norm().relu()
        net.conv(width, 1, bias=False).norm().relu()
    return net.pool("AVE").classify(100)


def perceptron(batch, inputs, widths):
    net = Builder(batch, inputs)
    for width in widths:
        net.dense(width).relu()
    return net.classify(11)


def autoencoder(batch, size, widths):
    net = Builder(batch, 3, size, size)
    for width in widths:
        net.conv(width, 4, 2, 1).relu()
    for width in widths[-2::-1]:
        net.conv(width, 4, 2, 1, kind="Deconvolution").relu()
    net.conv(3, 4, 2, 1, kind="Deconvolution").add("Sigmoid")
    return net.add("EuclideanLoss", "loss_weight: 0.001", bottoms=[net.top, "data"]).text()


def lstm(batch, steps, inputs, units):
    net = Builder(steps, batch, inputs)
    net.input("continues", steps, batch)
    net.input("label", steps, batch)
    net.add("LSTM", f"recurrent_param {{ num_output: {units} {FILLERS} }}", ["data", "continues"]).dense(53, axis=2)
    return net.add("SoftmaxWithLoss", "softmax_param { axis: 2 }", [net.top, "label"]).text()


def lenet_deployed(batch):
    net = Builder(batch, 1, 28, 28).conv(20, 5).pool("MAX", 2).conv(50, 5).pool("MAX", 2)
    return net.dense(500).relu().dense(10).add("Softmax").text()


def squeezenet(batch):
    """Version 1.1."""
    net = Builder(batch, 3, 227, 227).conv(64, 3, 2).relu()
    for position, width in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
        squeezed = (net.pool("MAX", 3) if position in (0, 2, 4) else net).conv(width, 1).relu().top
        narrow, net.top = net.conv(4 * width, 1).relu().top, squeezed
        net.add("Concat", bottoms=[narrow, net.conv(4 * width, 3, pad=1).relu().top])
    return net.add("Dropout", in_place=True).conv(1000, 1).relu().pool("AVE").add("Softmax").text()


def mobilenet(batch):
    """Version 1."""
    net, widths = Builder(batch, 3, 224, 224), (32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024)
    net.conv(32, 3, 2, 1, bias=False).norm().relu()
    for channels, width in pairwise(widths):
        net.conv(channels, 3, 2 if 64 < width != channels else 1, 1, channels, bias=False).norm().relu()
        net.conv(width, 1, bias=False).norm().relu()
    return net.pool("AVE").conv(1000, 1).add("Softmax").text()


def resnet50(batch):
    net = Builder(batch, 3, 224, 224).conv(64, 7, 2, 3).norm().relu().pool("MAX", 3)
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            entry, stride = net.top, 2 if width > 64 and not block else 1
            shortcut, net.top = entry if block else net.conv(4 * width, 1, stride, bias=False).norm().top, entry
            net.conv(width, 1, stride, bias=False).norm().relu().conv(width, 3, pad=1, bias=False).norm().relu()
            net.add("Eltwise", bottoms=[shortcut, net.conv(4 * width, 1, bias=False).norm().top]).relu()
    return net.pool("AVE").dense(1000).add("Softmax").text()


DEPLOYED = {"lenet": lenet_deployed, "squeezenet": squeezenet, "mobilenet": mobilenet, "resnet50": resnet50}

# The planner was profiled on these,
PRACTICE = {
    "stacks-practice": stacks(32, 32, (32, 64, 128)),
    "residual-practice": residual(64, 32, (16, 32, 64)),
    "depthwise-practice": depthwise(16, 96, (32, 64, 64, 128, 128, 256)),
    "perceptron-practice": perceptron(128, 784, (1024, 512)),
    "odd-perceptron-practice": perceptron(256, 601, (777, 333, 129)),
    "autoencoder-practice": autoencoder(32, 64, (32, 64, 128)),
    "lstm-practice": lstm(32, 32, 64, 256),
}
# and never on these.
UNTUNED = {
    "stacks": stacks(1, 72, (27, 45, 91)),
    "residual": residual(48, 28, (21, 43, 75)),
    "depthwise": depthwise(7, 112, (23, 47, 47, 99, 99, 181)),
    "perceptron": perceptron(256, 419, (931, 467, 215)),
    "autoencoder": autoencoder(19, 48, (25, 51, 77)),
    "lstm": lstm(13, 41, 37, 171),
}
